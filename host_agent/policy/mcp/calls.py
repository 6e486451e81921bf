"""Judges a tool call by its name, arguments and rate. Every rule that names a tool applies to it.

`deny` beats `ask`, which beats `allow`. An argument that a server might read in another way meets no
condition.
"""

import hashlib
import json
import math
import re
from collections.abc import Iterator, Mapping
from fnmatch import fnmatchcase
from typing import Any

from host_agent.api.mcp import Condition, Limit, McpPolicy, ToolRule, Window, whole_match
from host_agent.policy.decision import Decision

_OPAQUE = object()
"""Found below a value that is no object. Some servers would parse such a text as JSON, and look inside."""
_EMPTY = object()
"""`null` or `[]`. Either may mean "any", so it is no value; or "clear it", so it is not left out."""


_PLAIN_NAME = re.compile(r"[A-Za-z0-9_.:/-]{1,128}")


type Tally = dict[str, list[float]]
"""For each counter, the times at which its calls stop counting."""

_SECONDS: dict[Window, int] = {"second": 1, "minute": 60, "hour": 3600, "day": 86400}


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
    if condition.absent:
        return "left out"
    return f"{_wanted(condition)}, or left out" if condition.optional else _wanted(condition)


def rules_about(policy: McpPolicy, tool: str) -> dict[str, ToolRule]:
    """In any case of letters, which some servers ignore."""
    return {name: rule for name, rule in policy.tools.items() if fnmatchcase(tool.lower(), name.lower())}


def decide_tool(policy: McpPolicy, tool: str) -> Decision:
    """Decides by the tool's name alone."""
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


def is_listed(policy: McpPolicy, tool: str) -> bool:
    return decide_tool(policy, tool).verdict != "deny"


def decide_call(policy: McpPolicy, tool: str, arguments: Mapping[str, Any]) -> Decision:
    """Rate limits come after this and any approval: see `spend`."""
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
    """The hash of the arguments' JSON in ASCII, with sorted keys and no spaces."""
    return hashlib.sha256(json.dumps(arguments, sort_keys=True, separators=(",", ":")).encode()).hexdigest()


def limits_on(policy: McpPolicy, tool: str) -> list[tuple[str, Limit]]:
    """Each with its key in the tally."""
    owned = [(f"tool {name}", rule.limits) for name, rule in rules_about(policy, tool).items()]
    return [
        (f"{f'counter {limit.counter}' if limit.counter else owner} per {limit.window}", limit)
        for owner, limits in (*owned, ("all tools", policy.limits))
        for limit in limits
    ]


def spend(policy: McpPolicy, tool: str, tally: Tally, now: float) -> Decision | None:
    """Counts a call in `tally`, or returns its refusal and counts nothing. `now` is in seconds."""
    for key in list(tally):
        tally[key] = sorted(end for end in tally[key] if end > now)
    limits = limits_on(policy, tool)
    reached = [(tally[key][-each.max], each) for key, each in limits if len(tally.get(key, ())) >= each.max]
    if reached:
        free_at, limit = max(reached, key=lambda pair: pair[0])
        named = f" ({limit.counter})" if limit.counter else ""
        return Decision(
            "deny",
            f"the tool {tool} has reached its rate limit of {limit.max} per {limit.window}{named}. "
            f"Try again in {math.ceil(free_at - now)} s",
        )
    for key, limit in dict(limits).items():
        tally.setdefault(key, []).append(now + _SECONDS[limit.window])
    return None
