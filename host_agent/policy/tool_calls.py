"""Every rule that names a tool applies to it: `deny` beats `ask`, which beats `allow`."""

import hashlib
import json
import re
from collections.abc import Mapping
from fnmatch import fnmatchcase
from typing import Any

from host_agent.api.tool_policy import ToolPolicy, ToolRule
from host_agent.policy.decision import Decision
from host_agent.policy.tool_arguments import unmet

_PLAIN_NAME = re.compile(r"[A-Za-z0-9_.:/-]{1,128}")


def rules_about(policy: ToolPolicy, tool: str) -> dict[str, ToolRule]:
    """In any case of letters, which some servers ignore."""
    return {name: rule for name, rule in policy.tools.items() if fnmatchcase(tool.lower(), name.lower())}


def decide_tool(policy: ToolPolicy, tool: str) -> Decision:
    """By its name alone."""
    if not _PLAIN_NAME.fullmatch(tool):
        return Decision("deny", "a tool's name has at most 128 letters, digits and `_.:/-`")
    rules = rules_about(policy, tool)
    granted = any(fnmatchcase(tool, name) for name in rules)
    for action, words in (("deny", "is denied"), ("ask", "needs approval"), ("allow", "is allowed")):
        for name, rule in rules.items():
            if rule.action == action and (granted or action == "deny" or policy.default == "allow"):
                under = f" under `{name}`" if name != tool else ""
                why = f": {rule.reason.rstrip('.')}" if rule.reason else ""
                return Decision(rule.action, f"the tool {tool} {words}{under}{why}")
    return Decision(
        policy.default, f"the tool {tool} is not in the policy, whose default is {policy.default}"
    )


def is_listed(policy: ToolPolicy, tool: str) -> bool:
    return decide_tool(policy, tool).verdict != "deny"


def decide_call(policy: ToolPolicy, tool: str, arguments: Mapping[str, Any]) -> Decision:
    """Rate limits come after this and any approval: see `tool_limits.spend`."""
    decision = decide_tool(policy, tool)
    if decision.verdict == "deny":
        return decision
    for rule in rules_about(policy, tool).values():
        for path, condition in rule.arguments.items():
            if need := unmet(condition, arguments, path):
                why = f": {rule.reason.rstrip('.')}" if rule.reason else ""
                return Decision("deny", f"the argument `{path}` of {tool} must be {need}{why}")
    return decision


def arguments_sha256(arguments: Mapping[str, Any]) -> str:
    """Of their JSON in ASCII, with sorted keys and no spaces."""
    return hashlib.sha256(json.dumps(arguments, sort_keys=True, separators=(",", ":")).encode()).hexdigest()
