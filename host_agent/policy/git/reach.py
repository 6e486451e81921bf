"""Which repositories the user's token reaches, and the form of a ruling on that."""

from dataclasses import dataclass
from typing import Literal

from host_agent.api.git import GITHUB, GitAccess, RemoteRepository
from host_agent.policy.decision import WEB_PORTS, Decision

type Reach = Literal["own", "readable", "outside"]

HOW_TO_WIDEN = "`read` under [git] in .sc/config.toml adds a repository"


@dataclass(frozen=True)
class Claim:
    """What must be true of something that a request names only by an id or number. GitHub is asked."""

    must_be: Literal["readable", "own repository", "open to comment", "own pull request"]
    node: str | None = None
    numbered: tuple[str, int] | None = None
    """A repository, and an issue or pull request in it."""
    repository_id: int | None = None


@dataclass(frozen=True)
class Ruling:
    decision: Decision
    anonymous: bool = False
    """The request is sent without the user's secrets."""
    writes: bool = False
    claims: tuple[Claim, ...] = ()
    summary: str = ""
    pending: Literal["push", "push_refs", "lfs", "rest", "graphql", "grant"] | None = None
    """Only the route has been judged, and this check is still to come."""


def reach_of(access: GitAccess, domain: str, port: int, path: str) -> Reach:
    def is_it(repository: RemoteRepository) -> bool:
        same_path = path.lower() == repository.path.lower() if domain == GITHUB else path == repository.path
        same_port = (repository.port or 443) == (443 if port in WEB_PORTS else port)
        return repository.domain == domain and same_port and same_path

    if access.own and is_it(access.own):
        return "own"
    return "readable" if any(map(is_it, access.readable)) else "outside"


def reach_on_github(access: GitAccess, name: str) -> Reach:
    return reach_of(access, GITHUB, 443, name)


def git_hosts(access: GitAccess) -> set[str]:
    return {repository.domain for repository in (access.own, *access.readable) if repository}


def reading(reach: Reach, what: str) -> Ruling:
    if reach == "outside":
        reason = f"{what[:200]} is read without your token, which is for this repository ({HOW_TO_WIDEN})"
        return Ruling(Decision("allow", reason), anonymous=True)
    return Ruling(Decision("allow", f"{what} may be read with your token"))


def refused(reason: str) -> Ruling:
    return Ruling(Decision("deny", reason))


def needs_approval(what: str) -> Ruling:
    reason = (
        f"{what[:300]} needs approval: a sandbox may only comment, and open and edit its own pull request"
    )
    return Ruling(Decision("ask", reason), writes=True, summary=what)
