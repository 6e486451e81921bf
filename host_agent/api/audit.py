"""The audit log's format: one JSON object a line, each ending with a hash of itself and of all before it."""

import hashlib
import json
import re
from typing import Annotated, Any, NamedTuple

from pydantic import Field

from host_agent.api.base import BackgroundCall, Call, Strict

FORMAT = 1
MOST_LISTED = 200
"""Of the commits, and of the files, in one record."""

_BEFORE_HASH = b', "hash": "'
_START = re.compile(rb'\{"format": [0-9]+, "id": ([0-9]{1,18}), ')
_END = re.compile(rb'%b([0-9a-f]{64})"\}\n' % _BEFORE_HASH)
_END_SIZE = len(_BEFORE_HASH) + 64 + len(b'"}\n')


class Link(NamedTuple):
    """A place in the chain. The default is the one before the first record."""

    id: int = 0
    hash: str = ""


def _digest(previous_hash: str, body: bytes) -> str:
    return hashlib.sha256(previous_hash.encode() + body).hexdigest()


def seal(previous_hash: str, record: dict[str, Any]) -> tuple[bytes, str]:
    """Its line and its hash. `format` and `id` must come first."""
    body = json.dumps(record).encode()[:-1]
    digest = _digest(previous_hash, body)
    return b'%b%b%b"}\n' % (body, _BEFORE_HASH, digest.encode()), digest


def link_of(line: bytes) -> Link | None:
    """What the line says of itself. None if it is not shaped like a record."""
    start, end = _START.match(line), _END.fullmatch(line[-_END_SIZE:])
    return Link(int(start[1]), end[1].decode()) if start and end else None


def follows(previous: Link, line: bytes, link: Link) -> bool:
    return _digest(previous.hash, line[:-_END_SIZE]) == link.hash


class FollowLog(BackgroundCall):
    """Sends the lines after this record as STDOUT frames, and goes on as the log grows."""

    after: int


class Commit(Strict):
    commit: str
    subject: str


class ChangedFile(Strict):
    path: str
    added: int | None
    """In lines. None for a binary file."""
    removed: int | None


class RecordChanges(Call):
    """Logs the sandbox's own account of its clone, unless the last record says the same."""

    branch: str
    base: str
    commits: Annotated[list[Commit], Field(max_length=MOST_LISTED)] = []
    files: Annotated[list[ChangedFile], Field(max_length=MOST_LISTED)] = []
    more_commits: int = 0
    more_files: int = 0
    error: str = ""
    """Why there is no account."""
