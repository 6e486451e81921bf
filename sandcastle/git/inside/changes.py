"""Compares the clone's files with a commit. Prints a line of JSON about the files, and then the patch."""

from __future__ import annotations

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

_PATCH_BYTES = 32 * 1024 * 1024
_COUNTS = re.compile(rb"([0-9]+|-)\t([0-9]+|-)\t(?:\0([^\0]+)\0)?([^\0]+)\0")
_PLAIN = ("--no-color", "--no-ext-diff", "--no-textconv", "--submodule=short", "--ignore-submodules=dirty")


def answer(folder: Path, *arguments: str) -> str:
    done = subprocess.run(["git", "-C", folder, *arguments], capture_output=True, stdin=subprocess.DEVNULL)
    return "" if done.returncode else os.fsdecode(done.stdout).rstrip("\n")


def repositories(folder: Path, base: str) -> Iterator[tuple[Path, str]]:
    """It and those within it, each with what to compare it to."""
    yield folder, base
    tracked = answer(folder, "ls-files", "-z", "--stage").split("\0")
    untracked = answer(folder, "ls-files", "-z", "--others", "--exclude-standard").split("\0")
    paths = {entry.partition("\t")[2] for entry in tracked if entry.startswith("160000")}
    for path in sorted(paths | {each[:-1] for each in untracked if each.endswith("/")}):
        inner = folder / path
        if not inner.is_symlink() and (inner / ".git").exists():
            pinned = answer(folder, "rev-parse", "--verify", f"{base}:{path}")
            # Of another project's clone, or a linked working tree, only the edits are news.
            is_copy = answer(inner, "remote") or (inner / ".git").is_file()
            start = answer(inner, "rev-parse", "--verify", f"{pinned}^{{commit}}") if pinned else ""
            start = start or (answer(inner, "rev-parse", "--verify", "HEAD") if is_copy else "")
            yield from repositories(inner, start or answer(inner, "hash-object", "-t", "tree", "--stdin"))


def compare(folder: Path, base: str, prefix: str, options: list[str]) -> bytes:
    """Untracked files are announced to a copy of the index, in memory, so nothing on the disk changes."""
    index, objects = answer(folder, "rev-parse", "--git-path", "index", "--git-path", "objects").split("\n")
    with tempfile.TemporaryDirectory(dir="/dev/shm") as scratch:
        if (folder / index).exists():
            shutil.copy2(folder / index, f"{scratch}/index")
        env = os.environ | {
            "GIT_INDEX_FILE": f"{scratch}/index",
            "GIT_OBJECT_DIRECTORY": scratch,
            "GIT_ALTERNATE_OBJECT_DIRECTORIES": objects,
            "GIT_NO_REPLACE_OBJECTS": "1",
        }
        settings = ("core.splitIndex=false", "core.quotePath=false", f"lfs.storage={scratch}/lfs")
        git = ["git", "-C", str(folder), *(word for setting in settings for word in ("-c", setting))]
        subprocess.run([*git, "add", "--intent-to-add", "--ignore-errors", "."], env=env, capture_output=True)
        shape = ("--numstat", "-z", "--patch", "-M", f"--src-prefix=a/{prefix}", f"--dst-prefix=b/{prefix}")
        command = [*git, "diff", *shape, *_PLAIN, *options, base, "--"]
        with subprocess.Popen(command, env=env, stdout=subprocess.PIPE) as diff:
            assert diff.stdout
            said = diff.stdout.read(2 * _PATCH_BYTES)
        if diff.returncode not in (0, -signal.SIGPIPE):
            sys.exit(1)
    return said


def main(base: str, *options: str) -> None:
    files, patch = [], bytearray()
    for folder, start in repositories(Path(), base):
        prefix = "" if folder == Path() else f"{folder}/"
        said, position = compare(folder, start, prefix, list(options)), 0
        while counts := _COUNTS.match(said, position):
            added, removed = (None if count == b"-" else int(count) for count in counts.group(1, 2))
            before, path = (prefix + os.fsdecode(name or counts[4]) for name in counts.group(3, 4))
            files.append((before, path, added, removed))
            position = counts.end()
        patch += said[position:].removeprefix(b"\0")[: _PATCH_BYTES + 1 - len(patch)]
    heading = json.dumps({"files": files, "complete": len(patch) <= _PATCH_BYTES})
    sys.stdout.buffer.write(f"{heading}\n".encode() + patch[:_PATCH_BYTES])


if __name__ == "__main__":
    for number in (signal.SIGHUP, signal.SIGTERM):  # so that the copy of the index is cleared away
        signal.signal(number, lambda *_: sys.exit(1))
    try:
        main(*sys.argv[1:])
    except (OSError, ValueError):
        sys.exit("it is not a repository that git can read")
