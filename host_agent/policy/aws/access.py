"""Reads pass, changes are asked, and secrets are refused, unless the user's lists say otherwise."""

from collections.abc import Sequence
from fnmatch import fnmatchcase

from host_agent.api.aws import LentProfile
from host_agent.policy.aws.services import Operation
from host_agent.policy.decision import Decision

# AWS's SDKs hang up after 60 s and try again, and would never show the reason.
_HOLD_SECONDS = 50


def covers(entry: str, operation: Operation) -> bool:
    return any(fnmatchcase(spelling, entry.lower()) for spelling in operation.spellings)


def judge(profile: LentProfile, readings: Sequence[Operation]) -> Decision:
    """The strictest verdict on any of the operations that a request might be."""
    decisions = [_judge_one(profile, operation) for operation in readings]
    return min(decisions, key=lambda decision: ("deny", "ask", "allow").index(decision.verdict))


def _judge_one(profile: LentProfile, operation: Operation) -> Decision:
    table = f"for the AWS profile {profile.name}"
    if operation.obstacle:
        return Decision("deny", f"{operation} {operation.obstacle}")
    if denying := [entry for entry in profile.deny if covers(entry, operation)]:
        return Decision("deny", f"{operation} is denied by `{denying[0]}` {table}")
    allowing = [entry for entry in profile.allow if covers(entry, operation)]
    if operation.effect == "secret":
        allowing = [entry for entry in allowing if "*" not in entry]
    if operation.effect == "unknown":
        reason = f"sandcastle does not know {operation}, or one of its parameters, so it needs approval"
        return Decision("ask", reason, hold_seconds=_HOLD_SECONDS)
    if allowing:
        return Decision("allow", f"{operation} is allowed by `{allowing[0]}` {table}")
    if operation.effect == "read":
        return Decision("allow", f"{operation} only reads, with the AWS profile {profile.name}")
    unlisted = f"is not named in `allow` {table} in the user's sandcastle config"
    if operation.effect == "secret":
        return Decision("deny", f"{operation} can hand out a credential or a secret, and {unlisted}")
    return Decision("ask", f"{operation} is not a read, and {unlisted}", hold_seconds=_HOLD_SECONDS)
