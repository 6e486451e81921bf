"""What a repository's lockfiles and settings say."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path, PurePosixPath

from sandcastle.errors import SandcastleError
from sandcastle.git.repository import git

MAX_BYTES = 64 * 1024 * 1024


def project_files(working_tree: Path) -> list[PurePosixPath]:
    """Those that git tracks or would, and all at the root, where settings with a login are often ignored."""
    listed = git(working_tree, "ls-files", "-z", "--cached", "--others", "--exclude-standard").split("\0")
    paths = map(PurePosixPath, sorted({*listed, *(path.name for path in working_tree.iterdir())} - {""}))
    return [path for path in paths if "node_modules" not in path.parts]


def text_of(working_tree: Path, file: str | PurePosixPath) -> str:
    """Empty unless it is an ordinary file."""
    path = working_tree / file
    if path.is_symlink() or not path.is_file():
        return ""
    if path.stat().st_size > MAX_BYTES:
        raise SandcastleError(f"{file} is over 64 MB, too large to read. Name its domains with `sc allow`.")
    return path.read_text(encoding="utf-8-sig", errors="replace")


def matches(
    working_tree: Path, files: list[PurePosixPath], patterns: Mapping[str, str]
) -> Iterator[tuple[re.Match[str], str]]:
    """Each match, and the file that holds it."""
    for name, pattern in patterns.items():
        for file in (file for file in files if file.match(name)):
            yield from ((match, str(file)) for match in re.finditer(pattern, text_of(working_tree, file)))
