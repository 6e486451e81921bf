"""Reads a log, the same way on the laptop and on the host.

A chain cannot show that its own end is missing, so a second file, the *head*, names the last record.
"""

import contextlib
import itertools
import json
import mmap
from collections.abc import Iterator
from pathlib import Path

from host_agent.api.audit_chain import FORMAT, Link, link_of

HEAD_START = b'{"format": %d, "last": ' % FORMAT
_PIECE = 256 * 1024


def head_path(log: Path) -> Path:
    return log.with_suffix(".head")


def head_line(last: Link | None) -> bytes:
    return HEAD_START + (b'%d, "hash": "%b"}\n' % (last.id, last.hash.encode()) if last else b"null}\n")


def parse_head(line: bytes) -> Link | None:
    with contextlib.suppress(ValueError, KeyError, TypeError):
        head = json.loads(line)
        return Link(int(head["last"]), str(head["hash"]))
    return None


def read_head(log: Path) -> Link | None:
    """None if it is missing or damaged."""
    with contextlib.suppress(FileNotFoundError):
        # It is overwritten in place, so one reading could be half of each.
        readings = itertools.pairwise(iter(head_path(log).read_bytes, None))
        return parse_head(next(first for first, second in readings if first == second))
    return None


@contextlib.contextmanager
def _mapped(log: Path) -> Iterator[mmap.mmap | bytes]:
    if not log.exists() or not log.stat().st_size:
        yield b""
        return
    with log.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        yield content


def last_record(log: Path) -> tuple[bytes, int]:
    """Its line, which is empty if there is none, and the log's size without an unfinished last line."""
    with _mapped(log) as content:
        size = end = content.rfind(b"\n") + 1
        while end:
            start = content.rfind(b"\n", 0, end - 1) + 1
            if link_of(line := content[start:end]):
                return line, size
            end = start
        return b"", size


def read_after(log: Path, after: int) -> Iterator[bytes]:
    """What follows that record, in pieces. The whole log, if the record is not there."""
    with _mapped(log) as content:
        found = content.rfind(b', "id": %d, "time"' % after) if after else -1
        offset = content.find(b"\n", found) + 1 if found >= 0 else 0
    with contextlib.suppress(FileNotFoundError), log.open("rb", buffering=0) as file:
        file.seek(offset)
        yield from iter(lambda: file.read(_PIECE), b"")
