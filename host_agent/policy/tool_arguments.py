"""Conditions on a call's arguments. A value that a server might read in another way does not meet them."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from host_agent.api.tool_policy import Condition, whole_match

_OPAQUE = object()
"""Found below a value that is no object. Some servers would parse such a text as JSON, and look inside."""
_EMPTY = object()
"""`null` or `[]`. Either may mean "any", so it is no value; or "clear it", so it is not left out."""


def unmet(condition: Condition, arguments: Mapping[str, Any], path: str) -> str | None:
    """What the argument must be, if it is not. The value is never quoted, since this is logged."""
    steps = path.split(".")
    given = [value for value in _found(arguments, steps, loosely=True) if value is not None]
    if condition.absent:
        return "left out" if given else None
    exact = _found(arguments, steps, loosely=False)
    if not condition.optional and any(value is None or value is _EMPTY for value in exact):
        return f"given, as {_wanted(condition)}"
    return None if all(value is _EMPTY or _meets(condition, value) for value in given) else _wanted(condition)


def _found(value: Any, steps: list[str], *, loosely: bool) -> Iterator[Any]:
    """None for each place where it is missing."""
    if isinstance(value, list):
        for item in value or [None]:
            yield from [_OPAQUE] if isinstance(item, list) else _found(item, steps, loosely=loosely)
    elif not steps:
        yield _EMPTY if value is None else value
    elif value is None:
        yield None
    elif not isinstance(value, Mapping):
        yield _OPAQUE
    else:
        for taken in range(1, len(steps) + 1):  # a name may itself have dots
            name = ".".join(steps[:taken])
            keys = [key for key in value if key == name or (loosely and bare_name(key) == bare_name(name))]
            for key in keys:
                yield from _found(value[key], steps[taken:], loosely=loosely)
            if keys and not loosely:
                return
        yield None


def bare_name(name: str) -> str:
    """Servers take `teamId` or `TEAM_ID` for `team_id`."""
    return name.casefold().replace("_", "").replace("-", "")


def _meets(condition: Condition, value: Any) -> bool:
    if value is _OPAQUE:
        return False
    if condition.one_of is not None and not any(
        value == each and isinstance(value, bool) == isinstance(each, bool) for each in condition.one_of
    ):
        return False
    if condition.matches is not None and not whole_match(condition.matches).isinstance_python(value):
        return False
    if condition.min is None and condition.max is None:
        return True
    return (
        type(value) in (int, float)
        and (condition.min is None or value >= condition.min)
        and (condition.max is None or value <= condition.max)
    )


def _wanted(condition: Condition) -> str:
    parts = [
        condition.one_of is not None and f"one of {json.dumps(condition.one_of, ensure_ascii=False)}",
        condition.matches is not None and f"text that matches `{condition.matches}`",
        condition.min is not None and f"a number of at least {condition.min:.15g}",
        condition.max is not None and f"a number of at most {condition.max:.15g}",
    ]
    return " and ".join(part for part in parts if part) or "a value"


def described(condition: Condition) -> str:
    return "left out" if condition.absent else _wanted(condition) + ", or left out" * condition.optional
