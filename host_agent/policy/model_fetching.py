"""Finds what, in a request to a model, would have its provider reach out.

Only structure counts. Text is never searched, and neither are a tool's schema and the arguments that the
model once gave it, so an ordinary turn passes whatever it is about.
"""

import json
import re
from collections.abc import Iterator
from typing import Any

from host_agent.policy.decision import Decision
from host_agent.policy.model_api import refuse_fetching

# Parsed, each costs up to a hundred bytes. A conversation of a million tokens has far fewer.
MAX_VALUES = 1_000_000

# Tools that the agent runs itself, or that only look other tools up. An unknown kind is refused.
_LOCAL_TOOL = re.compile(
    r"custom|function|namespace|tool_search|local_shell|apply_patch"
    r"|(bash|text_editor|computer|memory|tool_search_tool_(regex|bm25))(_\d{8})?"
)
_SCHEMAS = frozenset(("input_schema", "parameters", "output_schema", "input_examples", "schema"))
_CALLS = frozenset(("tool_use", "server_tool_use", "tool_search_call", "web_search_call"))
_CALL_CONTENTS = frozenset(("input", "arguments", "action"))
_URL_KEYS = frozenset(("image_url", "file_url", "audio_url", "video_url", "server_url"))
_HOSTED = {
    "mcp_servers": "a remote MCP server",
    "container": "a hosted container",
    "prompt": "a stored prompt",
}


def judge_body(body: bytes) -> Decision | None:
    """A refusal, or None. `body` is already decompressed."""
    if sum(map(body.count, b",[{")) > MAX_VALUES:
        return Decision("deny", "the request to the model has too many parts to be checked")
    try:
        request = json.loads(body.decode(), object_pairs_hook=_unambiguous)
        if not isinstance(request, dict):
            raise ValueError
        what = next(_fetches(request, outermost=True), None)
    except (ValueError, RecursionError):
        return Decision("deny", "the request to the model is not one JSON object with no key repeated")
    return refuse_fetching(what) if what else None


def _unambiguous(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(found := dict(pairs)) < len(pairs):
        raise ValueError("parsers differ on which of two values counts")
    return found


def _fetches(value: Any, *, outermost: bool = False) -> Iterator[str]:
    if isinstance(value, list):
        for item in value:
            yield from _fetches(item)
    elif isinstance(value, dict):
        kinds = _kinds(value)
        if "url" in kinds:
            yield "a URL as input"
        is_past_call = len(kinds) == 1 and kinds[0] in _CALLS and not outermost
        for name, item in value.items():
            key = name.casefold()  # some servers match keys in any case
            if key in _SCHEMAS or (key in _CALL_CONTENTS and is_past_call):
                continue
            if key in _URL_KEYS and item and not str(item).startswith("data:"):
                yield "a URL as input"
            if key in _HOSTED and item:
                yield _HOSTED[key]
            if key == "tools":
                yield from _hosted_tools(item)
            yield from _fetches(item)


def _kinds(value: dict[str, Any]) -> list[str]:
    return [str(item) for name, item in value.items() if name.casefold() == "type" and item is not None]


def _hosted_tools(tools: Any) -> Iterator[str]:
    for tool in tools if isinstance(tools, list) else [tools]:
        for kind in _kinds(tool) if isinstance(tool, dict) else ():
            if not _LOCAL_TOOL.fullmatch(kind):
                # The reason is logged, and a log holds nothing of a body that the sandbox could choose.
                known = re.match(r"web_search|web_fetch|mcp|code_execution|code_interpreter", kind)
                yield (
                    f"the tool `{known[0]}`"
                    if known
                    else "a tool of a kind that the agent does not run itself"
                )
