"""Reads what a client sends to an MCP server, refusing whatever the server might read differently."""

import base64
import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from host_agent.policy.mcp.calls import bare_name
from host_agent.policy.strict_json import read_object

type Message = dict[str, Any]
type Headers = Sequence[tuple[str, str]]
"""With names in lower case."""

_JSON_TYPE = re.compile(r'application/json\s*(;\s*charset="?utf-8"?\s*)?', re.IGNORECASE)
_WRAPPED = re.compile(r"=\?base64\?(.*)\?=")
_CAPABILITIES = "io.modelcontextprotocol/clientCapabilities"
_ID_LENGTH = 200
PARAMETER_HEADER = "mcp-param-"


class MalformedError(ValueError):
    pass


@dataclass(frozen=True)
class Sent:
    message: Message
    body: bytes
    """Serialized again, so that the server gets what was judged and nothing else."""

    @property
    def method(self) -> str:
        """Empty for an answer to the server's own request."""
        return str(self.message.get("method", ""))

    @property
    def id(self) -> str | int | None:
        return self.message.get("id")

    @property
    def params(self) -> Message:
        return dict(self.message.get("params", {}))

    @property
    def arguments(self) -> Message:
        return self.params.get("arguments") or {}


def read_message(headers: Headers, body: bytes) -> Sent:
    """Raises MalformedError."""
    types = [value for name, value in headers if name == "content-type"]
    if len(types) != 1 or not _JSON_TYPE.fullmatch(types[0]):
        raise MalformedError("an MCP message must be sent as application/json, in UTF-8")
    if any(name == "content-encoding" and value.lower() != "identity" for name, value in headers):
        raise MalformedError("an MCP message must not be compressed")
    if body.lstrip().startswith(b"["):
        raise MalformedError("MCP batches are not accepted: send each message in a request of its own")
    if (message := read_object(body)) is None:
        raise MalformedError("an MCP message must be one JSON object, in UTF-8, with no key given twice")
    _check_envelope(message)
    _offer_nothing(message)
    try:
        sent = Sent(message, json.dumps(message, allow_nan=False).encode())
    except (ValueError, RecursionError):
        raise MalformedError("the MCP message holds a number or a depth that JSON cannot carry") from None
    _check_mirrors(headers, sent)
    return sent


def _check_envelope(message: Message) -> None:
    keys = {"method", "params"} if "method" in message else {"result", "error"}
    identity = message.get("id", 0)
    if not (
        message.get("jsonrpc") == "2.0"
        and message.keys() <= keys | {"jsonrpc", "id"}
        and type(identity) in (str, int)
        and len(str(identity)) <= _ID_LENGTH
        and isinstance(message.get("method", ""), str)
        and isinstance(params := message.get("params", {}), dict)
        and isinstance(params.get("_meta", {}), dict)
        and isinstance(params.get("arguments"), dict | None)
    ):
        raise MalformedError("this is not a JSON-RPC 2.0 message of the form that MCP uses")


def _offer_nothing(message: Message) -> None:
    """Sampling, elicitation and roots would carry questions and answers past the rules on arguments."""
    params = message.get("params", {})
    if message.get("method") == "initialize":
        params["capabilities"] = {}
    if _CAPABILITIES in params.get("_meta", {}):
        params["_meta"][_CAPABILITIES] = {}


def _check_mirrors(headers: Headers, sent: Sent) -> None:
    """These headers repeat the body, and a router in front of the server may go by them."""
    mirrors = [(name, value) for name, value in headers if name.startswith("mcp-")]
    if len(dict(mirrors)) != len(mirrors):
        raise MalformedError("an MCP header is given twice")
    has_parameters = any(name.startswith(PARAMETER_HEADER) for name, _ in mirrors)
    texts = _texts_by_key(sent.arguments) if has_parameters else {}
    every_text = set[str]().union(*texts.values())
    for name, value in mirrors:
        if name.startswith(PARAMETER_HEADER):
            expected = texts.get(bare_name(name.removeprefix(PARAMETER_HEADER)), every_text)
        elif name == "mcp-name":
            expected = {str(sent.params.get("name", sent.params.get("uri")))}
        elif name == "mcp-method":
            expected = {sent.method}
        else:
            continue
        if _unwrapped(value) not in expected:
            raise MalformedError(f"the header {name[:100]} disagrees with the message")


def _texts_by_key(arguments: Message) -> dict[str, set[str]]:
    """At any depth."""
    texts: dict[str, set[str]] = {}
    waiting = list(arguments.items())
    while waiting:
        key, value = waiting.pop()
        if isinstance(value, dict):
            waiting += value.items()
        elif isinstance(value, str | int | float):
            text = value if isinstance(value, str) else json.dumps(value)
            texts.setdefault(bare_name(key), set()).add(text)
    return texts


def _unwrapped(value: str) -> str | None:
    try:
        return base64.b64decode(m[1], validate=True).decode() if (m := _WRAPPED.fullmatch(value)) else value
    except ValueError:
        return None
