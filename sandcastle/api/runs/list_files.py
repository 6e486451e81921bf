"""Runs in the sandbox, on Python 3.9: prints the path and size of all under a folder, up to a count.

The size is null for what is not an ordinary, readable file.
"""

import contextlib
import itertools
import json
import os
import stat
import sys
from collections.abc import Iterator
from pathlib import Path


def unlock(path: Path) -> os.stat_result:
    """Makes it readable, if its owner is this user."""
    found = path.lstat()
    bits = {stat.S_IFDIR: 0o500, stat.S_IFREG: 0o400}.get(stat.S_IFMT(found.st_mode), 0)
    if found.st_mode & bits != bits:
        with contextlib.suppress(OSError):
            path.chmod(stat.S_IMODE(found.st_mode) | bits)
    return found


def entries(root: Path, folder: Path) -> Iterator[tuple[str, object]]:
    for path in sorted(folder.iterdir()):
        found, readable = unlock(path), os.access(path, os.R_OK)
        if stat.S_ISDIR(found.st_mode) and readable and os.access(path, os.X_OK):
            yield from entries(root, path)
        else:
            yield (
                str(path.relative_to(root)),
                found.st_size if stat.S_ISREG(found.st_mode) and readable else None,
            )


if __name__ == "__main__":
    top = Path(sys.argv[1])
    if top.is_dir():
        unlock(top)
    print(json.dumps(list(itertools.islice(entries(top, top), int(sys.argv[2]))) if top.is_dir() else []))
