"""All that has changed in a sandbox since it started, committed or not."""

import re
from dataclasses import dataclass

from sandcastle.control import Control
from sandcastle.git.wording import policy_warning
from sandcastle.records import Record
from sandcastle.reporter import Reporter

# Untracked files are announced to a copy of the index, in memory. The sandbox's own is left alone.
_DIFF = """
scratch=$(mktemp -d /dev/shm/diff.XXXXXX)
trap 'rm -rf "$scratch"' EXIT
trap exit HUP PIPE TERM
mkdir "$scratch/objects"
[ ! -e .git/index ] || cp -p .git/index "$scratch/index"
export GIT_INDEX_FILE="$scratch/index" GIT_OBJECT_DIRECTORY="$scratch/objects"
export GIT_ALTERNATE_OBJECT_DIRECTORIES="$PWD/.git/objects" GIT_NO_REPLACE_OBJECTS=1
plain_git() { git -c core.splitIndex=false -c core.quotePath=false -c lfs.storage="$scratch/lfs" "$@"; }
plain_git add --intent-to-add --ignore-errors . 2>/dev/null || true
plain_git diff --numstat -z --patch --no-color --no-ext-diff --no-textconv --src-prefix=a/ --dst-prefix=b/ \\
    --find-renames --submodule=diff --ignore-submodules=none "$@" --
"""
_COUNTS = re.compile(r"([0-9]{1,12}|-)\t([0-9]{1,12}|-)\t(?:\0([^\0]+)\0)?([^\0]+)\0")


@dataclass(frozen=True)
class ChangedFile:
    path: str
    added: int | None
    """In lines. None for a binary file."""
    removed: int | None


@dataclass(frozen=True)
class Diff:
    files: list[ChangedFile]
    patch: str
    """As the sandbox wrote it, control characters and all. Bytes that are not UTF-8 are surrogate escapes."""


def diff(record: Record, control: Control, reporter: Reporter, *, binary: bool = False) -> Diff:
    options = ["--binary"] if binary else []
    said = control.run("sh", "-ec", _DIFF, "diff", *options, record.base_commit).decode(
        errors="surrogateescape"
    )
    touched: list[str] = []
    files, position = [], 0
    while counts := _COUNTS.match(said, position):
        added, removed = (None if count == "-" else int(count) for count in counts.group(1, 2))
        files.append(ChangedFile(counts[4], added, removed))
        touched += filter(None, counts.group(3, 4))
        position = counts.end()
    if warning := policy_warning(touched):
        reporter.note(warning)
    return Diff(files, said[position:].removeprefix("\0"))
