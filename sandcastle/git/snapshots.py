"""Makes commits of uncommitted files, with a temporary index so that the user's is untouched.

A sandbox's are made on the laptop, from a stream, so that they need no room on the sandbox's disk.
"""

import os
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from sandcastle.base.errors import SandcastleError
from sandcastle.base.text import some
from sandcastle.client.control import Control
from sandcastle.git.streams import copying_files, files_from, room_in
from sandcastle.git.survey import Tree
from sandcastle.state.repository import git, git_path

type _Entry = tuple[str, str, str]

# The index stands for the sandbox's files, so the laptop's settings do not apply.
_OFF = ("core.ignoreCase", "core.sparseCheckout", "core.splitIndex", "core.fsmonitor", "core.protectNTFS")
_NEUTRAL = {"GIT_CONFIG_PARAMETERS": " ".join(f"'{key}=false'" for key in _OFF)}


@dataclass(frozen=True)
class Snapshot:
    files: str | None = None
    """The commit of the working files. None if they equal HEAD."""
    staged: str | None = None
    """The commit of the index, if a staged file has been changed again since."""


def objects_needed(tree: Tree) -> set[str]:
    """The objects that the laptop must have before `take`."""
    blobs = {blob for mode, blob, _ in tree.staged if mode not in ("000000", "160000")}
    return blobs | ({tree.head} if tree.head else set())


def take(control: Control, tree: Tree, repository: Path) -> Snapshot:
    if not tree.uncommitted:
        return Snapshot()
    nothing = "0" * len(git(repository, "hash-object", "--stdin"))
    written = _store_files(control, tree, repository)
    with tempfile.TemporaryDirectory() as scratch:
        index = Path(scratch, "index")
        git(repository, "read-tree", tree.head or "--empty", env=_environment(index))
        _update(repository, index, tree.staged)
        superseded = set(tree.changed) & {path for _, _, path in tree.staged}
        staged = commit_index(repository, index, tree.head, "Staged changes") if superseded else None
        _update(repository, index, [*(("0", nothing, path) for path in tree.changed), *tree.links, *written])
        files = commit_index(repository, index, tree.head, "Uncommitted changes")
    trees = git(repository, "rev-parse", *(f"{commit}^{{tree}}" for commit in (files, tree.head) if commit))
    return Snapshot(None if tree.head and len(set(trees.split())) == 1 else files, staged)


def _store_files(control: Control, tree: Tree, repository: Path) -> list[_Entry]:
    found: list[tuple[str, str]] = []

    def blobs() -> Iterator[bytes]:
        for entry, content in files_from(control, tree.folder, tree.changed, room_in(repository)):
            if entry.kind != "folder":
                mode = "120000" if entry.kind == "link" else "100755" if entry.mode & 0o100 else "100644"
                found.append((mode, entry.path))
                yield b"blob\nmark :%d\ndata %d\n" % (len(found), entry.size)
                yield from content
                yield b"\nget-mark :%d\n" % len(found)

    try:
        with copying_files():
            stored = git(repository, "fast-import", "--quiet", stdin=blobs()).split()
    except SandcastleError:
        for report in git_path(repository, "HEAD").parent.glob("fast_import_crash_*"):
            report.unlink()
        raise
    return [(mode, blob, path) for (mode, path), blob in zip(found, stored, strict=True)]


def _update(repository: Path, index: Path, entries: Sequence[_Entry]) -> None:
    listed = os.fsencode("".join(f"{mode} {blob}\t{path}\0" for mode, blob, path in entries))
    git(repository, "update-index", "-z", "--index-info", stdin=[listed], env=_environment(index))
    kept = set(git(repository, "ls-files", "-z", env=_environment(index)).split("\0"))
    if refused := [path for mode, _, path in entries if int(mode) and path not in kept]:
        raise SandcastleError(f"Git cannot store a file named {some(refused)}. Rename it in the sandbox.")


def _environment(index: Path) -> dict[str, str]:
    return _NEUTRAL | {"GIT_INDEX_FILE": str(index)}


def commit_index(folder: Path, index: Path, parent: str | None, message: str) -> str:
    """The same files always give the same commit, so that saving twice leaves one copy."""
    date = git(folder, "rev-list", "--no-commit-header", "--format=%ct", "-1", parent) if parent else ""
    identity = {"NAME": "sandcastle", "EMAIL": "agent@sandcastle.invalid", "DATE": f"@{date or 0} +0000"}
    env = {f"GIT_{role}_{key}": value for role in ("AUTHOR", "COMMITTER") for key, value in identity.items()}
    tree = git(folder, "write-tree", "--missing-ok", env=_environment(index))
    parents = ("-p", parent) if parent else ()
    return git(folder, "commit-tree", "--no-gpg-sign", *parents, "-m", message, tree, env=env)
