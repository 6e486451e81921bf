"""Chooses a new sandbox's branch, and the commit that it starts at."""

import itertools
import re
from collections.abc import Collection
from pathlib import Path

from sandcastle.base.errors import SandcastleError
from sandcastle.base.reporter import Reporter
from sandcastle.config.remote_urls import remote_repository
from sandcastle.git import remotes
from sandcastle.state.repository import commit_of, git, git_answer, is_ancestor, refs_in

_PULL_REQUEST = re.compile(r"#?([0-9]+)|https://[^/]+/(?P<repository>.+?)/pull/([0-9]+)(?:[/?#].*)?")


def new_branch(tree: Path, remote: str | None, name: str, in_use: Collection[str], reporter: Reporter) -> str:
    """Returns `sc/NAME`, with a number added if that branch exists."""
    taken = {ref.removeprefix("refs/heads/") for ref in refs_in(tree, "refs/heads")} | set(in_use)
    taken |= {ref.split("/", 3)[-1] for ref in refs_in(tree, "refs/remotes")}
    taken |= remotes.try_list_branches(tree, remote) if remote else set()
    folded = {each.lower() for each in taken}
    stem = f"sc-{name}" if "sc" in folded else f"sc/{name}"  # git cannot have both `sc` and `sc/NAME`
    candidates = itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))
    branch = next(c for c in candidates if not any(f"{each}/".startswith(f"{c}/") for each in folded))
    if branch != stem:
        reporter.note(
            f"{stem} already exists, so this sandbox gets {branch}. `--branch {stem}` continues it."
        )
    return branch


def chosen_branch(tree: Path, remote: str | None, wanted: str) -> tuple[str, str | None]:
    """Resolves `--branch` to a branch name, and its newest commit if it exists."""
    request = _PULL_REQUEST.fullmatch(wanted)
    pull_ref = f"refs/pull/{request[1] or request[3]}/head" if request else "HEAD"
    listing = remotes.list_remote(tree, remote, pull_ref) if remote else remotes.Listing({}, None)

    def exists(name: str) -> bool:
        return f"refs/heads/{name}" in listing.refs or bool(commit_of(tree, f"refs/heads/{name}"))

    branch = wanted
    if not exists(wanted):
        if request:
            _check_same_repository(tree, remote, request["repository"])
            branch = _branch_of_pull_request(listing, pull_ref)
        elif remote:
            branch = wanted.removeprefix(f"{remote}/")
    if git_answer(tree, "check-ref-format", "--branch", branch) != branch or branch.startswith("refs/"):
        raise SandcastleError(f"{wanted!r} cannot be a branch's name. Give one such as `fix/login`.")
    if branch == listing.default_branch or (remote and branch in ("main", "master")):
        raise SandcastleError(
            f"A sandbox never gets {branch}, since it could then push to it. "
            f"`--from {branch}` starts there on a branch of its own."
        )
    local = commit_of(tree, f"refs/heads/{branch}")
    if not remote or f"refs/heads/{branch}" not in listing.refs:
        return branch, local
    tracking = f"refs/remotes/{remote}/{branch}"
    _fetch(tree, remote, f"+refs/heads/{branch}:{tracking}")
    pushed = git(tree, "rev-parse", tracking)
    if not local or is_ancestor(tree, local, pushed):
        return branch, pushed
    if is_ancestor(tree, pushed, local):
        return branch, local
    raise SandcastleError(f"Your {branch} and {remote}/{branch} have diverged. Merge or rebase them first.")


def _check_same_repository(tree: Path, remote: str | None, named: str | None) -> None:
    address = remotes.address_of(tree, remote) if remote else None
    if named and not (address and remote_repository(address).path.lower() == named.lower()):
        raise SandcastleError(f"That pull request is in {named}, not in this remote. Give its branch's name.")


def _branch_of_pull_request(listing: remotes.Listing, ref: str) -> str:
    number = ref.split("/")[2]
    if ref not in listing.refs:
        raise SandcastleError(f"There is no pull request or branch {number}.")
    names = [
        each.removeprefix("refs/heads/")
        for each, at in listing.refs.items()
        if at == listing.refs[ref] and each.startswith("refs/heads/")
    ]
    if not names:
        raise SandcastleError(
            f"Pull request {number} is from a fork, or its branch is gone. "
            f"`--from pull/{number}/head` starts from its commits on a new branch."
        )
    if len(names) > 1:
        raise SandcastleError(f"Pull request {number} could be from {' or '.join(names)}. Name its branch.")
    return names[0]


def commit_named(tree: Path, remote: str | None, revision: str) -> str:
    """Resolves `--from` to a commit, and fetches it if the laptop lacks it."""
    commit = commit_of(tree, revision)
    if remote and not commit:
        name = revision.removeprefix(f"{remote}/").removeprefix("refs/")
        refs = remotes.list_remote(tree, remote, f"refs/{name}", f"refs/tags/{name}").refs
        candidates = (f"refs/heads/{name}", f"refs/tags/{name}", f"refs/{name}")
        if found := next((refs[ref] for ref in candidates if ref in refs), None):
            _fetch(tree, remote, found)
            commit = commit_of(tree, found)
    if not commit:
        raise SandcastleError(f"--from {revision}: there is no such branch, tag or commit.")
    return commit


def _fetch(tree: Path, remote: str, refspec: str) -> None:
    options = ("--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "--refmap=")
    git(tree, "fetch", *options, "--", remote, refspec)
