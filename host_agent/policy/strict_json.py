"""Parses JSON, refusing what two parsers might read differently."""

import json
from typing import Any


def read_object(body: bytes) -> dict[str, Any] | None:
    """None unless it is a JSON object that every parser reads alike: UTF-8, with no key given twice."""
    try:
        value = json.loads(body.decode(), object_pairs_hook=_without_repeats)
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len({key.casefold() for key, _ in pairs}) != len(pairs):  # some parsers ignore a key's case
        raise ValueError("a key is repeated")
    return dict(pairs)
