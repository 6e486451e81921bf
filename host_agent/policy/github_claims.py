"""Whether what a call to GitHub is aimed at belongs to the sandbox."""

import re
from dataclasses import dataclass

from host_agent.api.git import GitAccess
from host_agent.policy.git_reach import Claim, reach_on_github

_WIDENS_A_SEARCH = re.compile(r"\b(?:OR|NOT)\b|(?i:\b(?:org|user|owner|enterprise):)|[\\\"']|[^\x20-\x7e]")


@dataclass(frozen=True)
class Subject:
    """What GitHub says an id or number stands for."""

    repository: str
    head_repository: str = ""
    head_branch: str = ""
    """Of a pull request."""


def holds(claim: Claim, subject: Subject | None, access: GitAccess, *, owns_branch: bool) -> bool:
    reach = reach_on_github(access, subject.repository) if subject else "outside"
    if not subject or reach == "outside":
        return False
    own_pull_request = (
        owns_branch
        and subject.head_branch == access.branch
        and reach_on_github(access, subject.head_repository) == "own"
    )
    return {
        "readable": True,
        "own repository": reach == "own",
        "open to comment": reach == "own" or own_pull_request,
        "own pull request": own_pull_request,
    }[claim.must_be]


def head_is_own(access: GitAccess, head: object, *, in_own_repository: bool) -> bool:
    """`head` is a new pull request's: `BRANCH`, or `OWNER:BRANCH` from a fork."""
    if not access.own or not isinstance(head, str):
        return False
    owner, _, branch = head.rpartition(":")
    is_owner = owner.lower() == access.own.path.partition("/")[0].lower() if owner else in_own_repository
    return is_owner and branch == access.branch


def searches_within_reach(access: GitAccess, terms: object) -> bool:
    if not isinstance(terms, str):
        return False
    unquoted = re.sub(r'(?<![^ :])(?<!repo:)"[^"\\:]*"(?![^ ])', "_", terms, flags=re.I)
    named = [word[5:] for word in unquoted.split() if word.startswith("repo:")]
    return (
        0 < len(named) == terms.lower().count("repo:")
        and not _WIDENS_A_SEARCH.search(unquoted)
        and not re.search(r"- ?\(", unquoted)
        and all(reach_on_github(access, name) != "outside" for name in named)
    )
