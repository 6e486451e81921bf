"""Describes the clone and every repository within it, as JSON. It writes nothing to the disk."""

from __future__ import annotations

import json
import os
import subprocess
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

_SETTINGS = ("core.fsmonitor=false", "core.untrackedCache=false", "safe.directory=*")
_NO_LFS = ("filter.lfs.process=", "filter.lfs.clean=", "filter.lfs.required=false")
_NOT_WORK = ("refs/remotes/", "refs/prefetch/", "refs/sandcastle/", "refs/stash")
_AUTOSTASHES = ("rebase-merge/autostash", "rebase-apply/autostash", "MERGE_AUTOSTASH")
_SECONDS = 600


class GitError(Exception):
    pass


def git(folder: Path, *arguments: str, settings: tuple[str, ...] = ()) -> str:
    options = [word for setting in (*_SETTINGS, *settings) for word in ("-c", setting)]
    command = ["git", "--no-optional-locks", "--no-replace-objects", "-C", str(folder), *options, *arguments]
    done = subprocess.run(command, capture_output=True, timeout=_SECONDS)
    # Git only warns of what it could not read.
    if done.returncode or b"could not open directory" in done.stderr or b"ignoring broken" in done.stderr:
        raise GitError(f"{folder}: {os.fsdecode(done.stderr).strip()[-500:]}")
    return os.fsdecode(done.stdout)


def answer(folder: Path, *arguments: str) -> str:
    try:
        return git(folder, *arguments).strip()
    except GitError:
        return ""


def words_in(file: Path) -> list[str]:
    return file.read_text().split() if file.is_file() else []


def is_repository(folder: Path) -> bool:
    return not folder.is_symlink() and (folder / ".git").exists()


def unreported_repositories(folder: Path, tracked: Iterable[str]) -> list[str]:
    """Git says nothing of one that was made in a folder whose files it already tracks."""
    holders = {Path(each) for each in {path.rpartition("/")[0] for path in tracked}}
    places = {place for holder in holders for place in (holder, *holder.parents)} - {Path()}
    return sorted(
        str(place)
        for place in places
        if is_repository(folder / place)
        and (folder / place).resolve() == folder / place
        and answer(folder, "rev-parse", "--resolve-git-dir", str(folder / place / ".git"))
    )


def status(folder: Path) -> list[str]:
    options = (
        "--porcelain=v2",
        "-z",
        "-uall",
        "--ignored=matching",
        "--no-renames",
        "--ignore-submodules=dirty",
    )
    try:
        return git(folder, "status", *options).split("\0")
    except GitError:  # LFS writes a copy of each file that it is shown
        return git(folder, "status", *options, settings=_NO_LFS).split("\0")


def files(folder: Path) -> tuple[dict[str, Any], list[str]]:
    """How its index and files differ from HEAD, and the paths of the repositories within it."""
    within: list[str] = []
    staged, changed, ignored = [], [], []
    for entry in filter(None, status(folder)):
        if entry[0] == "1":
            _, state, _, _, mode, _, _, staged_object, path = entry.split(" ", 8)
            staged += [(mode, staged_object, path)] if state[0] != "." else []
            changed += [path] if state[1] != "." else []
        elif entry[0] == "u":
            changed.append(entry.split(" ", 10)[10])
        elif entry[0] == "!":
            ignored.append(entry[2:])
        elif entry[0] == "?":
            (within if entry.endswith("/") else changed).append(entry[2:].rstrip("/"))
    gitlinks, tracked = set(), []
    for entry in filter(None, git(folder, "ls-files", "-z", "-v", "--stage").split("\0")):
        description, _, path = entry.partition("\t")
        tracked.append(path)
        if description[2:8] == "160000" and (folder / path).is_dir():
            gitlinks.add(path)
        elif description[0] not in "HM" and os.path.lexists(folder / path):  # git was told not to look
            changed.append(path)
    links = []
    for path in sorted(gitlinks):
        if not is_repository(folder / path):  # git does not look into a submodule that it never cloned
            strays = (each for each in (folder / path).rglob("*") if each.is_symlink() or each.is_file())
            changed += [str(each.relative_to(folder)) for each in strays]
            continue
        within.append(path)
        if path in changed and (head := answer(folder / path, "rev-parse", "--verify", "HEAD")):
            links.append(("160000", head, path))
    for path in [each for each in changed if each not in gitlinks and is_repository(folder / each)]:
        within += [] if path in within else [path]
    within += [each for each in unreported_repositories(folder, tracked) if each not in within]
    changed = sorted(set(changed) - gitlinks)
    return {"staged": staged, "changed": changed, "links": links, "ignored": ignored}, within


def history(folder: Path, own: Path, common: Path, *, shares_refs: bool) -> dict[str, Any]:
    head = answer(folder, "rev-parse", "--verify", "HEAD^{commit}")
    listed = "" if shares_refs else git(folder, "for-each-ref", "--format=%(refname) %(objectname)")
    refs = dict(line.split(" ") for line in listed.split("\n") if line)
    stashes = [each for name in _AUTOSTASHES for each in words_in(own / name)]
    if "refs/stash" in refs:
        stashes = (git(folder, "rev-list", "-g", "refs/stash").split() or [refs["refs/stash"]]) + stashes
    tips = ["--branches", *([head] if head else [])]
    given = ("--remotes", "--glob=refs/sandcastle")
    cuts = set(words_in(common / "shallow"))
    return {
        "head": head or None,
        "branch": answer(folder, "symbolic-ref", "--quiet", "HEAD") or None,
        "refs": {name: target for name, target in refs.items() if not name.startswith(_NOT_WORK)},
        "stashes": stashes,
        "recent": git(folder, "rev-list", "--max-count=2000", *tips).split()
        + git(folder, "rev-list", "--no-walk", *given).split()[:2000],
        "shallow": sorted(cuts and cuts & set(git(folder, "rev-list", "--tags", *tips, *stashes).split())),
        "unpushed": bool(git(folder, "rev-list", "-1", *tips, "--not", *given)),
    }


def describe(clone: Path) -> Iterator[dict[str, Any]]:
    folders = [clone]
    owners: dict[Path, Path] = {}
    for folder in folders:
        places = git(folder, "rev-parse", "--git-dir", "--git-common-dir").splitlines()
        own, common = ((folder / place).resolve() for place in places)
        owner = owners.setdefault(common, folder)
        changes, within = files(folder)
        yield {
            **changes,
            **history(folder, own, common, shares_refs=owner != folder),
            "path": os.path.relpath(folder),
            "owner": os.path.relpath(owner),
            "origin": answer(folder, "config", "remote.origin.url"),
            "lfs_folder": str(common / "lfs/objects") if (common / "lfs/objects").is_dir() else None,
        }
        linked = [
            (pointer.parent / os.fsdecode(pointer.read_bytes()).rstrip("\n")).resolve().parent
            for pointer in sorted(common.glob("worktrees/*/gitdir"))
        ]
        found = [*(folder / path for path in within), *filter(is_repository, linked)]
        folders.extend(each for each in found if each not in folders)


if __name__ == "__main__":
    try:
        json.dump(list(describe(Path.cwd())), sys.stdout)
    except (GitError, OSError, subprocess.TimeoutExpired) as error:
        sys.exit(str(error))
