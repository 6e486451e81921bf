"""Rate limits, over windows that slide."""

import math

from host_agent.api.tool_policy import Limit, ToolPolicy, Window
from host_agent.policy.decision import Decision
from host_agent.policy.tool_calls import rules_about

type Tally = dict[str, list[float]]
"""For each counter, the times at which its calls stop counting."""

_SECONDS: dict[Window, int] = {"second": 1, "minute": 60, "hour": 3600, "day": 86400}


def limits_on(policy: ToolPolicy, tool: str) -> list[tuple[str, Limit]]:
    """Each with its key in the tally."""
    owned = [(f"tool {name}", rule.limits) for name, rule in rules_about(policy, tool).items()]
    return [
        (f"{f'counter {limit.counter}' if limit.counter else owner} per {limit.window}", limit)
        for owner, limits in (*owned, ("all tools", policy.limits))
        for limit in limits
    ]


def spend(policy: ToolPolicy, tool: str, tally: Tally, now: float) -> Decision | None:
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
