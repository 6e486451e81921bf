"""Decides whether a pushed commit has CI definitions that the user has not already got or approved.

Only the commit's own files count. Its parents, which a sandbox can forge, just suggest where to look.
"""

import contextlib
import hashlib
import stat
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

from host_agent.api.git import TrustedHistory
from host_agent.policy.git.ci_files import defines_ci
from host_agent.policy.git.objects import MissingObjectError, Objects, UnreadableError

type Definitions = dict[str, str]
"""The mode and object of each CI file, by its path."""

_MAX_ENTRIES = 2_000_000
_MAX_PATH_LENGTH = 1024
_MAX_DEFINITIONS = 10_000
_MAX_CACHED = 300_000
_MAX_CANDIDATES = 4


class Remote(Protocol):
    """A repository at the git host. Each method raises UnreadableError if it cannot be asked."""

    def branches(self, names: Collection[str]) -> dict[str, str]:
        """The commit of each named branch that exists, and of `HEAD`."""
        ...

    def fetch_trees(self, commit: str, objects: Objects) -> None: ...

    def fetch_history(self, tip: str, excluded: Sequence[str], objects: Objects) -> None: ...


class DefinitionFinder:
    """Remembers what it found under each commit and tree, so a later push needs only its own objects."""

    def __init__(self) -> None:
        self._cache: dict[bytes, Definitions] = {}
        self._cached = 0
        self._entries_left = 0

    def find(self, commit: str, objects: Objects) -> Definitions:
        if self._cached > _MAX_CACHED:
            self._cache, self._cached = {}, 0
        self._entries_left = _MAX_ENTRIES
        key = commit.encode()
        if key not in self._cache:
            self._remember(key, self._under(objects.commit(commit).tree, "", objects))
        return self._cache[key]

    def _under(self, tree: str, folder: str, objects: Objects) -> Definitions:
        key = hashlib.sha256(f"{tree} {folder}".encode(errors="surrogateescape")).digest()
        if key in self._cache:
            return self._cache[key]
        found: Definitions = {}
        for name, mode, target in objects.tree(tree):
            path = folder + name
            self._entries_left -= 1
            if self._entries_left < 0 or len(found) > _MAX_DEFINITIONS or self._cached > 2 * _MAX_CACHED:
                raise UnreadableError("it has too many files")
            if len(path) > _MAX_PATH_LENGTH:
                raise UnreadableError("a path in it is too long")
            if mode & 0o170000 == stat.S_IFDIR:
                found |= self._under(target, f"{path}/", objects)
            elif defines_ci(path):
                found[path] = f"{mode:o} {target}"
                self._cached += len(path) // 64
        self._remember(key, found)
        return found

    def _remember(self, key: bytes, found: Definitions) -> None:
        self._cache[key] = found
        self._cached += 1 + len(found)


def changed_paths(pushed: Definitions, known: Sequence[Definitions]) -> list[str]:
    """The paths whose content, or absence, matches none of `known`. A merge can mix several of those."""
    paths = set(pushed).union(*known)
    return sorted(path for path in paths if all(each.get(path) != pushed.get(path) for each in known))


@dataclass
class Comparison:
    """Compares one pushed commit with trusted ones, fetching as little as it can from the remotes."""

    finder: DefinitionFinder
    objects: Objects
    """Starts with the objects that came with the push."""
    remotes: Sequence[Remote]
    """The sandbox's own repository comes first."""
    branch: str
    trusted: TrustedHistory

    def definitions(self, commit: str) -> Definitions:
        """A pack leaves out what the remote has, which may be everything."""
        sources = self._sources(commit)
        while True:
            try:
                return self.finder.find(commit, self.objects)
            except MissingObjectError:
                if not (source := next(sources, None)):
                    raise
            with contextlib.suppress(UnreadableError):
                self.remotes[0].fetch_trees(source, self.objects)

    def _sources(self, commit: str) -> Iterator[str]:
        yield from self._nearest_ancestors(commit, None)
        yield from self.remotes[0].branches([self.branch, *self.trusted.branches]).values()

    def changes(self, commit: str, approved: Sequence[Definitions]) -> list[str]:
        pushed, known = self.definitions(commit), list(approved)
        if pushed in known:
            return []
        for definitions in self._trusted_definitions(commit):
            known.append(definitions)
            if not changed_paths(pushed, known):
                return []
        return changed_paths(pushed, known or [{}])

    def _trusted_definitions(self, commit: str) -> Iterator[Definitions]:
        for start in self.trusted.commits:
            with contextlib.suppress(UnreadableError):  # it may have been rewritten since
                yield self._fetched(start, self.remotes)
        own, *upstreams = self.remotes
        yield from self._on_branches(own, [self.branch, *self.trusted.branches], commit)
        for upstream in upstreams:
            with contextlib.suppress(UnreadableError):
                yield from self._on_branches(upstream, self.trusted.branches, commit)

    def _on_branches(self, remote: Remote, names: list[str], commit: str) -> Iterator[Definitions]:
        tips = remote.branches(names)
        for tip in tips.values():
            yield self._fetched(tip, [remote])
        # A branch may have moved on since the sandbox fetched it. Where it was before the start does
        # not count, or a workflow that was removed as unsafe could be brought back.
        for tip in {tip for name, tip in tips.items() if name != self.branch}:
            history = Objects(len(tip))
            with contextlib.suppress(UnreadableError):  # then less is trusted, but the files are still named
                remote.fetch_history(tip, self.trusted.commits, history)
            for earlier in self._nearest_ancestors(commit, _first_parents(tip, history)):
                yield self._fetched(earlier, [remote])

    def _fetched(self, commit: str, remotes: Sequence[Remote]) -> Definitions:
        for remote in remotes:
            with contextlib.suppress(MissingObjectError):
                return self.finder.find(commit, self.objects)
            try:
                remote.fetch_trees(commit, self.objects)
            except UnreadableError:
                if remote is remotes[-1]:
                    raise
        return self.finder.find(commit, self.objects)

    def _nearest_ancestors(self, commit: str, among: set[str] | None) -> list[str]:
        """With no `among`, returns the nearest ancestors that have not been read."""
        found, queue, seen = [], [commit], {commit}
        for name in queue:
            if name not in self.objects if among is None else name in among:
                found.append(name)
            elif name in self.objects:
                parents = [each for each in self.objects.commit(name).parents if each not in seen]
                seen.update(parents)
                queue += parents
        return found[:_MAX_CANDIDATES]


def _first_parents(tip: str, history: Objects) -> set[str]:
    """The branch's earlier tips. The commits of a merged pull request were never its tip."""
    chain = set()
    commit: str | None = tip
    while commit and commit in history:
        chain.add(commit)
        commit = next(iter(history.commit(commit).parents), None)
    return chain
