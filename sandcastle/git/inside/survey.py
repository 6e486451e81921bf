"""Describes the clone and every repository within it, as JSON. That writes nothing to the disk.

Before a removal it is asked about one repository at a time: for its `commits`, and then its `changes`.
"""

from __future__ import annotations

import contextlib
import json
import os
import re
import subprocess
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

_SETTINGS = ("core.fsmonitor=false", "core.untrackedCache=false", "safe.directory=*")
_NO_LFS = ("filter.lfs.process=", "filter.lfs.clean=", "filter.lfs.required=false")
_NOT_WORK = ("refs/remotes/", "refs/prefetch/", "refs/sandcastle/", "refs/stash")
_AUTOSTASHES = ("rebase-merge/autostash", "rebase-apply/autostash", "MERGE_AUTOSTASH")
_ELSEWHERE = re.compile(r"(?!file:)(?:\w+://|[^/]+:)(?!(?:[^/]*@)?(?:localhost|127\.|0\.0\.0\.0|\[::1\]))")
_UNREAD = (b"could not open directory", b"ignoring broken", b"unable to unpack", b"is empty", b"pack index")
_LIMITS = {"seconds": 600.0}
_MAX_UNTRACKED_BYTES = 100 * 2**20


class GitError(Exception):
    def __init__(self, message: str, output: str) -> None:
        super().__init__(message)
        self.output = output


def git(folder: Path, *arguments: str, settings: tuple[str, ...] = (), stdin: str = "") -> str:
    options = [word for setting in (*_SETTINGS, *settings) for word in ("-c", setting)]
    # Named explicitly, or git would skip a damaged repository and answer for the one around it.
    options += ["--git-dir=.git" if os.path.lexists(folder / ".git") else "--git-dir=.", "--work-tree=."]
    command = ["git", "--no-optional-locks", "--no-replace-objects", "-C", str(folder), *options, *arguments]
    try:
        done = subprocess.run(command, input=stdin.encode(), capture_output=True, timeout=_LIMITS["seconds"])
    except subprocess.TimeoutExpired as error:
        raise TimeoutError(f"{folder}: `git {arguments[0]}` took more than {error.timeout:g} s") from None
    # Git only warns of what it could not read.
    if done.returncode or any(warning in done.stderr for warning in _UNREAD):
        raise GitError(f"{folder}: {os.fsdecode(done.stderr).strip()[-500:]}", os.fsdecode(done.stdout))
    return os.fsdecode(done.stdout)


def answer(folder: Path, *arguments: str) -> str:
    try:
        return git(folder, *arguments).strip()
    except GitError:
        return ""


def words_in(file: Path) -> list[str]:
    return file.read_text(errors="replace").split() if file.is_file() else []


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
    staged, changed, ignored, untracked = [], [], [], []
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
            untracked.append(entry[2:])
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
    found = {"staged": staged, "changed": changed, "links": links, "ignored": ignored, "untracked": untracked}
    return found, within


def changes_to_save(folder: Path) -> dict[str, Any]:
    """Bulky untracked files count as ignored, so that they meet the size limit and stay out of git."""
    found = files(folder)[0]
    sizes = {path: (folder / path).lstat().st_size for path in found["untracked"] if not path.endswith("/")}
    bulky, total = set(), 0
    for path in sorted(sizes, key=sizes.__getitem__):
        total += sizes[path]
        if total > _MAX_UNTRACKED_BYTES:
            bulky.add(path)
    for key in ("changed", "untracked"):
        found[key] = [path for path in found[key] if path not in bulky]
    found["ignored"] += sorted(bulky)
    return found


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


def repair(git_dir: Path) -> None:
    """Sets aside what keeps git from opening a repository whose objects are still there."""
    (git_dir / "refs").mkdir(exist_ok=True)
    for name, content in (("HEAD", "ref: refs/heads/recovered\n"), ("config", "")):
        if answer(git_dir, "rev-parse", "--git-dir"):
            return
        file = git_dir / name
        if name == "HEAD" and file.is_file() and re.match(rb"ref: refs/|[0-9a-f]{40}", file.read_bytes()):
            continue
        with contextlib.suppress(FileNotFoundError):
            file.rename(git_dir / f"{name}.damaged")
        file.write_text(content)


def _lenient(folder: Path, *arguments: str, stdin: Iterable[str] = ()) -> list[str]:
    """For a query that may fail, since its answer only avoids sending objects twice."""
    try:
        return git(folder, *arguments, stdin="".join(f"{each}\n" for each in stdin)).split()
    except GitError:
        return []


def _read_refs(folder: Path, errors: list[str]) -> dict[str, str]:
    """Skips a damaged ref, since its commits are found among the objects."""
    listing = ("for-each-ref", "--format=%(refname) %(objectname)")
    try:
        listed = git(folder, *listing)
    except GitError as error:
        errors.append(str(error))
        listed = error.output
    return dict(line.split(" ") for line in listed.split("\n") if line)


def _given(folder: Path, refs: dict[str, str], plan: dict[str, Any]) -> set[str]:
    """The refs that stand for commits which exist outside the sandbox."""
    remotes = answer(folder, "config", "--get-regexp", r"^remote\..*\.url$").splitlines()
    addresses = [line.partition(" ") for line in remotes]
    prefixes = [
        f"refs/{kind}/{key[7:-4]}/"
        for key, _, address in addresses
        for kind in ("remotes", "prefetch/remotes")
        if _ELSEWHERE.match(address)
    ]
    prefixes += ["refs/sandcastle/"] if plan["laptop_has_start"] else []
    return {name for name in refs if name.startswith(tuple(prefixes))}


def _fetched_tags(folder: Path, common: Path, created: int) -> set[str]:
    """Commits that came with a clone: they are packed, and older than the sandbox."""
    listed = answer(folder, "for-each-ref", "--format=%(refname) %(creatordate:unix)", "refs/tags")
    dates = (line.partition(" ") for line in listed.split("\n"))
    return {name for name, _, date in dates if date and int(date) < created and not (common / name).exists()}


def _unnamed_tips(folder: Path, kinds: dict[str, str], named: Iterable[str], errors: list[str]) -> list[str]:
    """The newest of the commits that no ref reaches, such as a reflog's or a dropped stash."""
    commits = [name for name, kind in kinds.items() if kind == "commit"]
    revisions = "".join(f"{each}\n" for each in (*commits, *(f"^{tip}" for tip in named if tip in kinds)))
    try:
        listed = git(folder, "rev-list", "--parents", "--ignore-missing", "--stdin", stdin=revisions)
    except GitError as error:
        errors.append(str(error))
        return []
    lines = [line.split() for line in listed.splitlines()]
    parents = {parent for line in lines for parent in line[1:]}
    return [line[0] for line in lines if line[0] not in parents]


def _object_kinds(folder: Path, errors: list[str]) -> dict[str, str]:
    """Of commits and tags."""
    try:
        listed = git(
            folder,
            "cat-file",
            "--batch-all-objects",
            "--unordered",
            "--batch-check=%(objectname) %(objecttype)",
        )
    except GitError as error:
        errors.append(str(error))
        listed = error.output
    return dict(re.findall(r"^(\w+) (commit|tag)$", listed, re.MULTILINE))


def commits(folder: Path, plan: dict[str, Any]) -> dict[str, Any]:
    """Every commit in one repository. It needs no index, and notes what it cannot read and goes on."""
    git_dir = folder if plan["bare"] else folder / ".git"
    if (git_dir / "objects").is_dir() and not answer(folder, "rev-parse", "--git-dir"):
        repair(git_dir)
    own, common = (
        (folder / git(folder, "rev-parse", option).removesuffix("\n")).resolve()
        for option in ("--git-dir", "--git-common-dir")
    )
    errors: list[str] = []
    head = answer(folder, "rev-parse", "--verify", "HEAD^{commit}")
    refs = _read_refs(folder, errors)
    given = _given(folder, refs, plan)
    fetched = _fetched_tags(folder, common, plan["created"]) if given and not plan["is_clone"] else set()
    outside = [refs[name] for name in given | fetched if name in refs]
    work = {name: at for name, at in refs.items() if name not in given | fetched and name != "refs/stash"}
    stashes = [each for name in _AUTOSTASHES for each in words_in(own / name)]
    if "refs/stash" in refs:
        stashes = (_lenient(folder, "rev-list", "-g", "refs/stash") or [refs["refs/stash"]]) + stashes
    cuts = set(words_in(common / "shallow"))
    named = [*work.values(), *stashes, *([head] if head else [])]
    kinds: dict[str, str] = {}
    unnamed: list[str] = []
    if own == common:
        kinds = _object_kinds(folder, errors)
        unnamed = _unnamed_tips(folder, kinds, [*named, *outside, *cuts, *plan["carried"]], errors)
    else:  # the repository's refs are listed with its main working tree
        work = {
            name: at for name, at in work.items() if name.startswith(("refs/worktree/", "refs/rewritten/"))
        }
        stashes = [each for name in _AUTOSTASHES for each in words_in(own / name)]
        named = [*work.values(), *stashes, *([head] if head else [])]
    tips = named + unnamed
    walk = ("rev-list", "--ignore-missing", "--stdin")
    try:
        revisions = "".join(f"{each}\n" for each in (*tips, *(f"^{each}" for each in outside)))
        unpushed = bool(git(folder, *walk, "-1", stdin=revisions))
    except GitError:
        unpushed = True
    # A stray commit on top of a shallow fetch must not send the clone's own branch aside.
    reached = _lenient(folder, *walk, stdin=named if plan["is_clone"] else tips) if cuts else []
    return {
        "head": head or None,
        "branch": answer(folder, "symbolic-ref", "--quiet", "HEAD") or None,
        "refs": work,
        "stashes": stashes,
        "unnamed": unnamed,
        "recent": _lenient(folder, *walk, "--max-count=2000", stdin=named)
        + _lenient(folder, *walk, "--no-walk", stdin=outside)[:2000],
        "shallow": sorted(cuts.intersection(reached)),
        "unpushed": unpushed or any(kinds.get(at) == "tag" for at in work.values()),
        "origin": answer(folder, "config", "remote.origin.url"),
        "lfs_folder": str(common / "lfs/objects") if (common / "lfs/objects").is_dir() else None,
        "git_dir": str(own),
        "common_dir": str(common),
        "errors": errors[:5],
    }


def main(action: str = "", folder: str = ".") -> object:
    if not action:
        return list(describe(Path.cwd()))
    plan = json.load(sys.stdin)
    _LIMITS["seconds"] = plan["seconds"]
    return commits(Path(folder), plan) if action == "commits" else changes_to_save(Path(folder))


if __name__ == "__main__":
    try:
        json.dump(main(*sys.argv[1:]), sys.stdout)
    except (GitError, OSError) as error:
        sys.exit(str(error))
