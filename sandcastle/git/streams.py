"""Reads files from a sandbox, as `inside/file_stream.py` sends them."""

import contextlib
import io
import json
import shutil
from collections.abc import Buffer, Iterable, Iterator
from pathlib import Path
from typing import IO

from sandcastle.base.errors import SandcastleError
from sandcastle.client.control import Control
from sandcastle.git.inside import file_stream, program

_KEPT_FREE = 64 * 1024 * 1024


class _Chunks(io.RawIOBase):
    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks = chunks
        self._rest = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Buffer) -> int:
        view = memoryview(buffer)
        self._rest = self._rest or memoryview(next(filter(None, self._chunks), b""))
        size = min(len(view), len(self._rest))
        view[:size], self._rest = self._rest[:size], self._rest[size:]
        return size


def as_file(chunks: Iterator[bytes]) -> IO[bytes]:
    return io.BufferedReader(_Chunks(chunks))


@contextlib.contextmanager
def copying_files() -> Iterator[None]:
    try:
        yield
    except file_stream.StreamError as error:
        raise SandcastleError(f"The files could not be copied: {error}.") from None


def room_in(folder: Path) -> int:
    """How many bytes a sandbox may write to the folder's disk."""
    free = shutil.disk_usage(folder).free
    return max(free - _KEPT_FREE, free // 2)


def files_from(
    control: Control, folder: str, paths: Iterable[str], room: int
) -> Iterator[tuple[file_stream.Entry, Iterator[bytes]]]:
    """Yields those of `paths` that exist. Read them under `copying_files`."""
    wanted = dict.fromkeys(paths)
    listed = json.dumps(list(wanted)).encode()
    stream = as_file(control.output(*program("file_stream"), "send", folder, stdin=listed))
    for entry, content in file_stream.read(stream, room):
        if entry.path not in wanted:
            raise file_stream.StreamError("the sandbox sent one that was not asked for")
        yield entry, content
