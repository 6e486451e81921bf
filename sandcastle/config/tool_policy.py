"""Reads an MCP policy file."""

import json
from typing import Any

from host_agent.api.tool_policy import ToolPolicy
from sandcastle.config.reading import validated
from sandcastle.errors import SandcastleError


def parse_tool_policy(text: str, file: str) -> ToolPolicy:
    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for key, value in pairs:
            if key in found:
                raise SandcastleError(f"{file} gives `{key}` twice in one object. Keep one.")
            found[key] = value
        return found

    if not text.strip():
        raise SandcastleError(f"{file} is missing or empty. It should hold an MCP policy, as JSON.")
    try:
        content = json.loads(text, object_pairs_hook=without_repeats)
    except (ValueError, RecursionError) as error:
        raise SandcastleError(f"{file} is not valid JSON: {error}.") from None
    if not isinstance(content, dict):
        raise SandcastleError(f'{file} must hold one object, such as {{"tools": {{"search": "allow"}}}}.')
    return validated(ToolPolicy, content, file)
