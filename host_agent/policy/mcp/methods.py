"""Judges each of MCP's methods. One that is not named here is denied."""

import re
from fnmatch import fnmatchcase
from typing import Any
from urllib.parse import unquote

from host_agent.api.mcp import McpPolicy
from host_agent.policy.decision import Decision
from host_agent.policy.mcp.calls import decide_call
from host_agent.policy.mcp.messages import Message, Sent

CALL = "tools/call"
_HARMLESS = (
    *("initialize", "server/discover", "ping", "logging/setLevel"),
    *("tools/list", "prompts/list", "resources/list", "resources/templates/list"),
)
_NOTIFICATIONS = ("notifications/initialized", "notifications/cancelled")
_PARAMETERS = {
    CALL: {"name", "arguments", "requestState"},
    "prompts/get": {"name", "arguments", "requestState"},
    "resources/read": {"uri", "requestState"},
    "resources/subscribe": {"uri"},
    "resources/unsubscribe": {"uri"},
    "completion/complete": {"ref", "argument", "context"},
    "subscriptions/listen": {"notifications"},
}
_LIST_CHANGES = {"toolsListChanged", "promptsListChanged", "resourcesListChanged"}
_CLIMBING = re.compile(r"(^|[/:])\.\.($|[/;?# ])|[\\\x00-\x1f]")


def may_read(policy: McpPolicy, uri: Any) -> bool:
    if not isinstance(uri, str) or _CLIMBING.search(unquote(unquote(uri))):
        return False
    # Only `*` is special: the others are common in URIs.
    return any(fnmatchcase(uri, re.sub(r"[?[]", r"[\g<0>]", pattern)) for pattern in policy.resources)


def may_get(policy: McpPolicy, prompt: Any) -> bool:
    return isinstance(prompt, str) and any(fnmatchcase(prompt, pattern) for pattern in policy.prompts)


def decide_message(policy: McpPolicy, sent: Sent) -> Decision:
    method, params = sent.method, sent.params
    if not method:
        if sent.message.get("result") == {} and "error" not in sent.message:
            return Decision("allow", "an empty answer, as to a ping, is allowed")
        return Decision("deny", "an MCP server may not ask for sampling, elicitation or roots")
    if method in (_NOTIFICATIONS if sent.id is None else _HARMLESS):
        return Decision("allow", f"{method} is always allowed")
    if sent.id is None or method not in _PARAMETERS:
        kind = "notification" if sent.id is None else "method"
        return Decision("deny", f"the MCP {kind} {method[:100]} is not one that the gateway can govern")
    if params.keys() - _PARAMETERS[method] - {"_meta"}:
        return Decision("deny", f"{method} may carry only {', '.join(sorted(_PARAMETERS[method]))}")
    if method == CALL:
        name = params.get("name")
        return decide_call(policy, name if isinstance(name, str) else "", sent.arguments)
    if _is_listed(policy, method, params):
        return Decision("allow", f"{method} is allowed by the policy's `resources` and `prompts`")
    return Decision("deny", f"{method} names what is not among the policy's `resources` or `prompts`")


def _is_listed(policy: McpPolicy, method: str, params: Message) -> bool:
    match method, params:
        case "prompts/get", {"name": name}:
            return may_get(policy, name)
        case "completion/complete", {"ref": {"type": "ref/prompt", "name": name}}:
            return may_get(policy, name)
        case "completion/complete", {"ref": {"type": "ref/resource", "uri": uri}}:
            return may_read(policy, uri)
        case "subscriptions/listen", {"notifications": dict(wanted)}:
            uris = wanted.get("resourceSubscriptions") or []
            known = wanted.keys() <= _LIST_CHANGES | {"resourceSubscriptions"}
            return known and isinstance(uris, list) and all(may_read(policy, uri) for uri in uris)
    return may_read(policy, params.get("uri"))
