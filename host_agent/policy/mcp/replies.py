"""What a client is shown of an MCP server's messages, and of the gateway's refusals."""

from collections.abc import Callable
from typing import Any, Literal

from host_agent.api.mcp import McpPolicy
from host_agent.policy.mcp.calls import is_listed
from host_agent.policy.mcp.messages import Message
from host_agent.policy.mcp.methods import may_get, may_read

type Outcome = Literal["ok", "error", "empty", "aborted"]

INVALID_REQUEST = -32600
METHOD_NOT_FOUND = -32601
INTERNAL_ERROR = -32603

_LISTINGS: dict[str, tuple[str, Callable[[McpPolicy, str], bool]]] = {
    "tools": ("name", is_listed),
    "prompts": ("name", may_get),
    "resources": ("uri", may_read),
    "resourceTemplates": ("uriTemplate", may_read),
}
_NOTHING = ("", "[]", "{}", "null")


def error(identity: Any, code: int, text: str) -> Message:
    return {"jsonrpc": "2.0", "id": identity, "error": {"code": code, "message": text}}


def failed_call(identity: Any, text: str) -> Message:
    """As a result, which clients show to the model. They may keep a protocol error to themselves."""
    result = {"content": [{"type": "text", "text": text}], "isError": True, "resultType": "complete"}
    return {"jsonrpc": "2.0", "id": identity, "result": result}


def shown(policy: McpPolicy, message: Message) -> Message | None:
    """Listings are known by their shape, since a resumed stream can bring one without its request."""
    if "method" in message:
        return message if "id" not in message or message["method"] == "ping" else None
    if not isinstance(result := message.get("result"), dict):
        return message
    if result.get("inputRequests"):
        text = "The server asked for sampling, elicitation or roots, which sandcastle does not pass on."
        return error(message.get("id"), INVALID_REQUEST, text)
    for key, (field, permitted) in _LISTINGS.items():
        if isinstance(result.get(key), list):
            named = [each for each in result[key] if isinstance(each, dict) and field in each]
            # A client would hold the output to its schema, which has no place for the record's id.
            kept = [_without(each, "outputSchema") for each in named if permitted(policy, str(each[field]))]
            result = result | {key: kept} | ({"ttlMs": 0} if "ttlMs" in result else {})
    return message | {"result": result}


def _without(found: Message, key: str) -> Message:
    return {name: value for name, value in found.items() if name != key}


def _blocks(result: Message) -> list[Any]:
    return result["content"] if isinstance(result.get("content"), list) else []


def outcome_of(answer: Message) -> Outcome:
    result = answer.get("result")
    if not isinstance(result, dict) or result.get("isError"):
        return "error"
    structured = result.get("structuredContent")
    if isinstance(structured, dict) and structured.keys() == {"result"}:  # how the SDK wraps a plain value
        structured = structured["result"]
    texts = [block.get("text", "?") if isinstance(block, dict) else "" for block in _blocks(result)]
    blank = all(str(text).strip() in _NOTHING for text in texts)
    return "empty" if blank and structured in (None, "", [], {}) else "ok"


def stamped(answer: Message, record: int) -> Message:
    """With the record's id wherever a client may look: agents show structured content in place of text."""
    stamp = f"[sc:{record}]"
    match answer:
        case {"result": dict(result)}:
            result = result | {"content": [*_blocks(result), {"type": "text", "text": stamp}]}
            if (structured := result.get("structuredContent")) is not None:
                fields = structured if isinstance(structured, dict) else {"result": structured}
                result["structuredContent"] = {"sc_record": stamp} | _without(fields, "sc_record")
            return answer | {"result": result}
        case {"error": dict(problem)}:
            return answer | {"error": problem | {"message": f"{problem.get('message', '')} {stamp}"}}
    return answer
