"""Stands in for a git clean filter that the sandbox lacks. Git runs it with the filter's name and a path.

Without it, git would store the file unfiltered and say nothing: in plain text, if the filter encrypts.
It guards against accidents. Whoever means to can change git's config.
"""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import IO

_STORING = ("add", "stage", "stash", "update-index", "hash-object")
_GIT_OPTIONS_WITH_VALUES = ("-c", "-C", "--git-dir", "--work-tree", "--namespace", "--config-env")
_COMMIT_STAGING = ("--all", "--include", "--only", "--patch", "--interactive", "--pathspec-from-file")
_COMMIT_OPTIONS_WITH_VALUES = (
    *("--message", "--file", "--author", "--date", "--template", "--cleanup", "--trailer"),
    *("--fixup", "--squash", "--reuse-message", "--reedit-message"),
)


def stores_files(argv: list[str]) -> bool:
    """Git also runs a clean filter only to compare, as `status` and `diff` do, and those must work."""
    words = iter(argv[1:])
    command = Path(argv[0]).name.partition("git-")[2] or next(words, "")
    while command.startswith("-"):
        if command in _GIT_OPTIONS_WITH_VALUES:
            next(words, "")
        command = next(words, "")
    rest = list(words)
    if command == "commit":
        return commit_stages_files(rest)
    if command == "update-index" and "--refresh" in rest:
        return False
    return command in _STORING


def commit_stages_files(arguments: list[str]) -> bool:
    words = iter(arguments)
    for word in words:
        if word.partition("=")[0] in _COMMIT_STAGING or not word.startswith("-"):
            return True
        if word in _COMMIT_OPTIONS_WITH_VALUES:
            next(words, "")
        elif not word.startswith("--"):
            for position, letter in enumerate(word[1:], 2):
                if letter in "aiop":
                    return True
                if letter in "mFCct" and position == len(word):
                    next(words, "")
                if letter in "mFCctSu":  # the rest of the word is its value
                    break
    return False


def git(*arguments: str, stdin: IO[bytes] | None = None) -> bytes:
    return subprocess.run(["git", *arguments], stdin=stdin, capture_output=True).stdout.strip()


def is_filtered_already(content: IO[bytes], path: str) -> bool:
    """It is as git has it, or as the laptop's own filter made it for `--dirty`."""
    blob = git("hash-object", "--no-filters", "--stdin", stdin=content)
    carried = git("config", "sandcastle.filteredFiles").decode()
    known = (git("rev-parse", "--verify", f"{where}:{path}") for where in (":0", "HEAD", carried or "HEAD"))
    return bool(blob) and blob in known


def main(name: str, path: str) -> None:
    argv = os.fsdecode(Path(f"/proc/{os.getppid()}/cmdline").read_bytes()).split("\0")[:-1]
    if not stores_files(argv):
        shutil.copyfileobj(sys.stdin.buffer, sys.stdout.buffer)
        return
    with tempfile.TemporaryFile() as content:
        shutil.copyfileobj(sys.stdin.buffer, content)
        content.seek(0)
        if not os.environ.get("SC_SKIP_FILTERS") and not is_filtered_already(content, path):
            sys.exit(
                f"sandcastle: {path} must pass through the git filter `{name}`, which this sandbox lacks. "
                "Git would store it unfiltered: in plain text, if the filter encrypts. Leave it "
                "uncommitted and tell the user, who can take it with `sc cp`. Add other files by name."
            )
        content.seek(0)
        shutil.copyfileobj(content, sys.stdout.buffer)


if __name__ == "__main__":
    main(*sys.argv[1:])
