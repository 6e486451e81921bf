"""The audit log's format: one JSON object a line, each ending with a hash of itself and of all before it."""

import hashlib
import json
import re
from typing import Any, NamedTuple

FORMAT = 1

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
