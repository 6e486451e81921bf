"""Carries files as a stream: for each a line of JSON and then its bytes, and at the end a line of `null`.

The laptop imports this too. Its reader trusts nothing, which an archive format would make harder to see.
"""

from __future__ import annotations

import contextlib
import json
import os
import shutil
import stat
import sys
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import IO, NamedTuple

_PIECE = 256 * 1024
_LONGEST_LINE = 64 * 1024
_MOST_ENTRIES = 2_000_000


class StreamError(Exception):
    pass


class Entry(NamedTuple):
    path: str
    """Relative to the root, which is itself the empty path."""
    kind: str
    """`file`, `folder` or `link`. A link's bytes are its target."""
    mode: int
    size: int


def walk(root: Path, path: str = "") -> Iterator[str]:
    yield path
    if (root / path).is_dir() and not (path and (root / path).is_symlink()):
        for child in sorted((root / path).iterdir()):
            yield from walk(root, f"{path}/{child.name}".lstrip("/"))


def send(
    root: Path, paths: Iterable[str], substitutes: Mapping[str, tuple[int, Iterable[bytes]]] | None = None
) -> Iterator[bytes]:
    """Sockets, devices and whatever has gone are left out. A substitute is a file's size and content."""
    root = root.resolve()
    for path in paths:
        source = root / path
        if source.parent.resolve() != source.parent:  # its folder has been replaced by a link
            continue
        try:
            found = source.lstat()
        except (FileNotFoundError, NotADirectoryError):
            if not path:
                raise
            continue
        if stat.S_ISLNK(found.st_mode):
            target = os.readlink(os.fsencode(source))  # noqa: PTH115 - a Path would tidy it
            yield _line(Entry(path, "link", 0, len(target))) + target
        elif stat.S_ISDIR(found.st_mode):
            yield _line(Entry(path, "folder", 0, 0))
        elif substitutes and path in substitutes:
            size, content = substitutes[path]
            yield _line(Entry(path, "file", found.st_mode & 0o777, size))
            yield from content
        elif stat.S_ISREG(found.st_mode):
            with source.open("rb") as file:
                yield _line(Entry(path, "file", found.st_mode & 0o777, found.st_size))
                yield from _pieces(file, found.st_size, f"{source} shrank while it was read")
    yield _line(None)


def _line(entry: Entry | None) -> bytes:
    return json.dumps(entry).encode() + b"\n"


def _pieces(stream: IO[bytes], size: int, failure: str) -> Iterator[bytes]:
    while size:
        piece = stream.read(min(size, _PIECE))
        if not piece:
            raise StreamError(failure)
        size -= len(piece)
        yield piece


def read(stream: IO[bytes], room: int) -> Iterator[tuple[Entry, Iterator[bytes]]]:
    """Each entry and its bytes, up to `room` in all. No path that it gives leads out of the root."""
    for _ in range(_MOST_ENTRIES):
        try:
            fields = json.loads(stream.readline(_LONGEST_LINE))
            if fields is None:
                return
            entry = Entry(*fields)
        except (ValueError, TypeError, RecursionError):
            raise StreamError("the stream of files is malformed, or was cut short") from None
        _check(entry)
        room -= entry.size + 4096
        if room < 0:
            raise StreamError(f"there is no room on the disk for {entry.path or 'it'}")
        content = _pieces(stream, entry.size, "the stream of files was cut short")
        yield entry, content
        for _unread in content:
            pass
    raise StreamError(f"there are more than {_MOST_ENTRIES:,} files")


def _check(entry: Entry) -> None:
    if [type(field) for field in entry] != [str, str, int, int] or entry.kind not in (
        "file",
        "folder",
        "link",
    ):
        raise StreamError("the stream of files is malformed")
    try:
        parts = os.fsencode(entry.path).split(b"/") if entry.path else []
    except UnicodeError:
        parts = [b""]
    if any(part in (b"", b".", b"..") or b"\0" in part for part in parts):
        raise StreamError(f"the path {entry.path[:200]!r} leads outside the target")
    if entry.size < 0 or (entry.kind == "link" and entry.size > 4096):
        raise StreamError("the stream of files is malformed")


def destination(target: Path, name: str) -> Path:
    """The path that `cp -r` would write. `name` is the source's, or empty for a folder's contents."""
    return target.resolve() / name if target.is_dir() or not name else target.parent.resolve() / target.name


def _folded(path: str) -> str:
    """Normalises a name, so that names that macOS treats as equal compare equal."""
    return unicodedata.normalize("NFD", path).casefold()


def receive(
    stream: IO[bytes],
    root: Path,
    admits: Callable[[Entry, bytes], bool] | None = None,
    placed: dict[str, int] | None = None,
    checked: Callable[[Entry, Iterator[bytes]], Iterator[bytes] | None] | None = None,
) -> None:
    """No link is followed from `root` down, be it new or already there. `admits` is given a link's target.

    `placed` has the inode of each file written so far, for a copy that takes several calls.
    `checked` gives back the content of a file, or None to leave it out.
    """
    placed, clashes = {} if placed is None else placed, []
    root.parent.mkdir(parents=True, exist_ok=True)
    for entry, content in read(stream, shutil.disk_usage(root if root.is_dir() else root.parent).free):
        target = b"".join(content) if entry.kind == "link" else b""
        if admits and not admits(entry, target):
            continue
        wanted = checked(entry, content) if checked and entry.kind == "file" else content
        if wanted is None:
            continue
        parts = [root.name, *filter(None, entry.path.split("/"))]
        with _folder(root.parent, parts if entry.kind == "folder" else parts[:-1]) as folder:
            if entry.kind == "folder":
                continue
            key = _folded(entry.path)
            if key in placed and placed[key] == _inode(parts[-1], folder):
                clashes.append(entry.path)
            else:
                _place(entry, target or wanted, parts[-1], folder)
                placed[key] = _inode(parts[-1], folder)
    if clashes:
        names = ", ".join(clashes[:8]) + (" and more" if clashes[8:] else "")
        raise StreamError(f"this disk ignores case, so it cannot hold {names} beside a file of a like name")


def _inode(name: str, folder: int) -> int:
    try:
        return os.lstat(name, dir_fd=folder).st_ino
    except FileNotFoundError:
        return -1


@contextlib.contextmanager
def _folder(base: Path, parts: list[str]) -> Iterator[int]:
    folder = os.open(base, os.O_RDONLY | os.O_DIRECTORY)
    try:
        for part in parts:
            with contextlib.suppress(FileExistsError):
                os.mkdir(part, dir_fd=folder)
            try:
                inner = os.open(part, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=folder)
            except OSError as error:
                raise StreamError(f"{part} is in the way, and is not a folder ({error.strerror})") from None
            os.close(folder)
            folder = inner
        yield folder
    finally:
        os.close(folder)


def _place(entry: Entry, content: bytes | Iterator[bytes], name: str, folder: int) -> None:
    """Writes by renaming, so an interrupted copy damages nothing, and hard links are not changed."""
    draft = f".sc-{os.urandom(6).hex()}"
    try:
        if isinstance(content, bytes):
            os.symlink(content, draft, dir_fd=folder)
        else:
            flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
            with os.fdopen(os.open(draft, flags, entry.mode & 0o755 | 0o600, dir_fd=folder), "wb") as file:
                file.writelines(content)
        os.rename(draft, name, src_dir_fd=folder, dst_dir_fd=folder)
    except IsADirectoryError:
        raise StreamError(f"{name} is a folder, and cannot be replaced by a file") from None
    finally:
        with contextlib.suppress(FileNotFoundError):
            os.unlink(draft, dir_fd=folder)


def main(action: str, place: str, name: str = "") -> None:
    root = Path(place).expanduser()
    if action == "receive":
        if place.endswith("/"):
            root.mkdir(parents=True, exist_ok=True)
        receive(sys.stdin.buffer, destination(root, name))
    else:
        sys.stdout.buffer.writelines(send(root, json.load(sys.stdin) if action == "send" else walk(root)))


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except (StreamError, OSError, RuntimeError) as error:
        sys.exit(str(error))
