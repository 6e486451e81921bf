"""Where a sandbox stands against its limits, as a pure function."""

import math
from dataclasses import dataclass

from host_agent.api.durations import span

_WARN_SECONDS = 600
_WARN_SHARE = 0.2


@dataclass(frozen=True)
class Allowance:
    left: float = math.inf
    whole: float = math.inf


@dataclass(frozen=True)
class Standing:
    limit: str | None = None
    """The one that is reached, or else is near."""
    reached: bool = False
    text: str | None = None


def standing(name: str, idle: Allowance, time: Allowance, money: Allowance) -> Standing:
    extend = f"sc extend -s {name}"
    if money.left <= 0:
        return Standing("budget", True, f"{name} has spent its budget of ${money.whole:.2f}")
    if time.left <= 0:
        return Standing("ttl", True, f"{name} has run for its time limit")
    if idle.left <= 0:
        return Standing("idle", True, f"{name} has been idle for {span(idle.whole)}")
    if time.left < min(_WARN_SECONDS, time.whole * _WARN_SHARE):
        return Standing("ttl", text=f"{name} stops in {span(time.left)}. To add time: {extend} --ttl 2h")
    if money.left < money.whole * _WARN_SHARE:
        left = f"${money.left:.2f} of its ${money.whole:.2f}"
        return Standing("budget", text=f"{name} has {left} left. To add more: {extend} --budget 5")
    if idle.left < min(_WARN_SECONDS, idle.whole * _WARN_SHARE):
        return Standing("idle", text=f"{name} is idle, and stops in {span(idle.left)} unless it is used.")
    return Standing()
