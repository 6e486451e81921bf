"""Transfers Git LFS objects, which are stored outside git's own object database.

The laptop needs no git-lfs for this.
"""

import hashlib
import re
import tempfile
from collections.abc import Iterable
from pathlib import Path

from sandcastle.base.errors import SandcastleError
from sandcastle.client.control import Control
from sandcastle.git.inside import file_stream, program
from sandcastle.git.streams import as_file, copying_files, files_from, room_in
from sandcastle.state.repository import as_lines, git, git_answer, git_output

POINTER = re.compile(rb"version https://\S+\n(?:ext-.*\n)*oid sha256:([0-9a-f]{64})\nsize [0-9]+\n")
_LIST_MISSING = 'while read -r each; do [ -f ".git/lfs/objects/$each" ] || echo "$each"; done'


def are_used(folder: Path, commit: str) -> bool:
    return git_answer(folder, "grep", "-q", "filter=lfs", commit, "--", "*.gitattributes") is not None


def pointers(folder: Path, revisions: Iterable[str], *options: str) -> dict[str, str]:
    """Maps each LFS object's path in the store to the name of a file that points to it."""
    small = ("--objects", "--filter=blob:limit=1024", "--filter=object:type=blob", "--missing=allow-any")
    listed = git(folder, "rev-list", *small, "--stdin", *options, stdin=[as_lines(revisions)])
    names = dict(line.split(" ", 1) for line in listed.split("\n") if " " in line)
    contents = as_file(git_output(folder, "cat-file", "--batch", stdin=[as_lines(names)]))
    found = {}
    for name in names.values():
        size = int(contents.readline().split()[2])
        if pointer := POINTER.match(contents.read(size + 1)):
            digest = pointer[1].decode()
            found[f"{digest[:2]}/{digest[2:4]}/{digest}"] = name
    return found


def store_of(folder: Path) -> Path:
    common = git(folder, "rev-parse", "--path-format=absolute", "--git-common-dir")
    return Path(common, git_answer(folder, "config", "lfs.storage") or "lfs", "objects")


def missing_inside(control: Control, clone: str, contents: Iterable[str]) -> list[str]:
    wanted = list(contents)
    answer = control.run("sh", "-c", _LIST_MISSING, stdin=as_lines(wanted), cwd=clone)
    return sorted(set(wanted) & set(answer.decode(errors="replace").split()))


def send(control: Control, folder: Path, clone: str, contents: Iterable[str]) -> None:
    """Sends the LFS objects that the laptop has and the sandbox lacks."""
    files = file_stream.send(store_of(folder), missing_inside(control, clone, contents))
    with copying_files():
        control.run(*program("file_stream"), "receive", f"{clone}/.git/lfs/objects/", stdin=files)


def receive(control: Control, lfs_folder: str, folder: Path, tips: Iterable[str]) -> None:
    """Fetches the LFS objects that newly fetched commits point to, if the sandbox has them."""
    store = store_of(folder)
    wanted = [each for each in pointers(folder, tips, "--not", "--all") if not (store / each).exists()]
    with copying_files():
        for entry, content in files_from(control, lfs_folder, wanted, room_in(folder)) if wanted else ():
            target, digest = store / entry.path, hashlib.sha256()
            target.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=store.parent) as scratch:
                with (draft := Path(scratch, "content")).open("wb") as file:
                    for piece in content:
                        digest.update(piece)
                        file.write(piece)
                if digest.hexdigest() != target.name:
                    raise SandcastleError(f"The sandbox's LFS object {target.name} is damaged.")
                draft.replace(target)
