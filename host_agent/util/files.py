"""Where shipped files are, and how stored ones are written, on the laptop and on the host."""

import contextlib
import fcntl
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO

PACKAGE = Path(__file__).parents[1]
SHIPPED = PACKAGE / "shipped" if (PACKAGE / "shipped").is_dir() else PACKAGE.parent

_RESERVE_PIECES, _PIECE_BYTES = 256, 64 * 1024
_ROOM_PIECES = 64
"""What `make_room` frees for one command: 4 MB and as many inodes."""


def write_atomically(path: Path, content: str | bytes, mode: int = 0o600) -> None:
    """A crash leaves the old file or the new. An unchanged file is not rewritten, even on a full disk."""
    data = content.encode() if isinstance(content, str) else content
    if path.is_file() and path.read_bytes() == data:
        return
    fd, draft = tempfile.mkstemp(dir=path.parent, prefix=".draft-")
    try:
        with os.fdopen(fd, "wb") as file:
            os.fchmod(fd, mode)
            file.write(data)
            file.flush()
            os.fsync(fd)
        Path(draft).replace(path)
    finally:
        Path(draft).unlink(missing_ok=True)


@contextlib.contextmanager
def locked(path: Path) -> Iterator[IO[str]]:
    """Wait for, and hold, the lock at `path`. A crash releases it, if forked children close the file."""
    with path.open("a") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        try:
            yield file
        finally:
            fcntl.flock(file, fcntl.LOCK_UN)  # a forked child may still have the file open


def private_folder(path: Path) -> Path:
    """Make a folder for this user alone. In a shared place, refuse one that somebody else made first."""
    path.mkdir(mode=0o700, parents=True, exist_ok=True)
    found = path.stat()
    if found.st_uid != os.getuid() or path.lstat().st_uid != os.getuid():
        raise PermissionError(f"{path} belongs to another user. Remove it and try again.")
    if found.st_mode & 0o077:
        path.chmod(0o700)
    return path


def _free_pieces(folder: Path) -> int:
    """How many more pieces of a reserve would fit, by space and by inodes."""
    size = os.statvfs(folder)
    pieces = size.f_bavail * size.f_frsize // _PIECE_BYTES
    return min(pieces, size.f_favail) if size.f_files else pieces


def keep_reserve(state_folder: Path) -> None:
    """Set 16 MB aside for `make_room`, or as much of that as the disk can spare."""
    reserve = state_folder / "reserve"
    with contextlib.suppress(OSError):
        reserve.mkdir(exist_ok=True)
        present = {piece.name for piece in reserve.iterdir()}
        for name in {str(number) for number in range(_RESERVE_PIECES)} - present:
            if _free_pieces(state_folder) < 2 * _ROOM_PIECES:
                return
            (reserve / name).write_bytes(os.urandom(_PIECE_BYTES))  # zeros could be compressed away


def make_room(state_folder: Path) -> None:
    """On a full disk, give back enough of the reserve to stop, read or remove a sandbox.

    Not all of it, since whatever filled the disk may take that too.
    """
    with contextlib.suppress(OSError):
        if (free := _free_pieces(state_folder)) < _ROOM_PIECES // 2:
            for piece in list((state_folder / "reserve").iterdir())[: _ROOM_PIECES - free]:
                piece.unlink(missing_ok=True)
