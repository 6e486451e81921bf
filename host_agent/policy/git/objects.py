"""Reads commits and trees from a pack, in bounded memory. See gitformat-pack(5).

Each object is filed under the hash of its content, computed here. So a hostile pack can withhold an
object, but cannot make an id stand for anything other than what the git host will find under it.
"""

import hashlib
import re
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

_MB = 1024 * 1024
_MAX_OBJECT_BYTES = 8 * _MB
_MAX_PACK_BYTES = 48 * _MB
"""The most that one pack may inflate to."""
_MAX_STORED_BYTES = 96 * _MB
_OBJECT_OVERHEAD = 300
_INFLATE_STEP = 4096

COMMIT, TREE, BLOB, _OFFSET_DELTA, _ID_DELTA = 1, 2, 3, 6, 7
_TYPE_NAMES = {COMMIT: b"commit", TREE: b"tree"}
_COMMIT_HEAD = re.compile(rb"tree ([0-9a-f]+)\n((?:parent [0-9a-f]+\n)*)")


class UnreadableError(ValueError):
    """Its message is shown to the user."""


class TruncatedError(UnreadableError):
    pass


class MissingObjectError(UnreadableError):
    pass


@dataclass(frozen=True)
class Commit:
    tree: str
    parents: list[str]


class _Input:
    def __init__(self, chunks: Iterable[bytes]) -> None:
        self._chunks = iter(chunks)
        self._chunk = memoryview(b"")
        self.position = 0

    def _peek(self, size: int) -> memoryview:
        while not self._chunk:
            if (chunk := next(self._chunks, None)) is None:
                raise TruncatedError("the pack ends early")
            self._chunk = memoryview(chunk)
        return self._chunk[:size]

    def _skip(self, size: int) -> None:
        self._chunk = self._chunk[size:]
        self.position += size

    def take(self, size: int) -> bytes:
        taken = b""
        while len(taken) < size:
            piece = self._peek(size - len(taken))
            taken += piece
            self._skip(len(piece))
        return taken

    def varint_bytes(self) -> bytes:
        """Reads up to and including the first byte that lacks the high bit."""
        taken = self.take(1)
        while taken[-1] & 0x80:
            if len(taken) > 9:
                raise UnreadableError("the pack is malformed")
            taken += self.take(1)
        return taken

    def inflate(self, size: int) -> bytes:
        stream, content = zlib.decompressobj(), bytearray()
        while not stream.eof and len(content) <= size:
            piece = self._peek(_INFLATE_STEP)
            try:
                content += stream.decompress(piece, size + 1 - len(content))
            except zlib.error:
                raise UnreadableError("the pack is malformed") from None
            self._skip(len(piece) - len(stream.unused_data))
        if len(content) != size:
            raise UnreadableError("the pack is malformed")
        return bytes(content)


def _little_endian(encoded: bytes) -> int:
    return sum((byte & 0x7F) << (7 * index) for index, byte in enumerate(encoded))


def _base_distance(encoded: bytes) -> int:
    distance = -1
    for byte in encoded:
        distance = ((distance + 1) << 7) | (byte & 0x7F)
    return distance


def _apply_delta(base: bytes, delta: bytes) -> bytes:
    source = _Input([delta])
    result = bytearray()
    try:
        base_size, size = _little_endian(source.varint_bytes()), _little_endian(source.varint_bytes())
        if size > _MAX_OBJECT_BYTES:
            raise UnreadableError("a commit or folder in it is too large")
        while source.position < len(delta) and len(result) <= size:
            instruction = source.take(1)[0]
            if instruction & 0x80:
                fields = b"".join(source.take(1) if instruction >> bit & 1 else b"\0" for bit in range(7))
                offset = int.from_bytes(fields[:4], "little")
                result += base[offset : offset + (int.from_bytes(fields[4:], "little") or 0x10000)]
            else:
                result += source.take(instruction)
    except TruncatedError:
        raise UnreadableError("the pack is malformed") from None
    if (base_size, size) != (len(base), len(result)):
        raise UnreadableError("the pack is malformed")
    return bytes(result)


class Objects:
    def __init__(self, id_length: int) -> None:
        """`id_length` is in hex digits, and tells the repository's hash function."""
        self._hash = hashlib.sha256 if id_length == 64 else hashlib.sha1
        self._id_bytes = id_length // 2
        self._entry = re.compile(rb"([0-7]{5,6}) ([^\0/]+)\0(.{%d})" % self._id_bytes, re.DOTALL)
        self._objects: dict[str, tuple[int, bytes]] = {}
        self._stored_bytes = 0

    def read_pack(self, chunks: Iterable[bytes]) -> Iterator[int]:
        """Yields each entry's type before reading it, so that the caller can stop at the first blob.

        A delta whose base is not a commit or tree that has already been read is passed over.
        """
        source = _Input(chunks)
        if source.take(8) != b"PACK\0\0\0\2":
            raise UnreadableError("the pack is malformed")
        by_offset: dict[int, tuple[int, bytes]] = {}
        room = _MAX_PACK_BYTES
        for _ in range(int.from_bytes(source.take(4))):
            offset, header = source.position, source.varint_bytes()
            kind, size = header[0] >> 4 & 7, (header[0] & 15) | _little_endian(header[1:]) << 4
            yield kind
            room -= size + _OBJECT_OVERHEAD
            if size > _MAX_OBJECT_BYTES or room < 0:
                raise UnreadableError("its commits and folders are too large")
            base = None
            if kind == _OFFSET_DELTA:
                base = by_offset.get(offset - _base_distance(source.varint_bytes()))
            elif kind == _ID_DELTA:
                base = self._objects.get(source.take(self._id_bytes).hex())
            content = source.inflate(size)
            if base:
                kind, content = base[0], _apply_delta(base[1], content)
                room -= len(content)
            if kind in _TYPE_NAMES:
                by_offset[offset] = self._add(kind, content)

    def _add(self, kind: int, content: bytes) -> tuple[int, bytes]:
        name = self._hash(b"%b %d\0%b" % (_TYPE_NAMES[kind], len(content), content)).hexdigest()
        if name not in self._objects:
            self._stored_bytes += len(content) + _OBJECT_OVERHEAD
            if self._stored_bytes > _MAX_STORED_BYTES:
                raise UnreadableError("its commits and folders are too large")
            self._objects[name] = kind, content
        return self._objects[name]

    def __contains__(self, name: str) -> bool:
        return name in self._objects

    def _content(self, name: str, kind: int) -> bytes:
        found_kind, content = self._objects.get(name, (None, b""))
        if found_kind != kind:
            raise MissingObjectError(f"the {_TYPE_NAMES[kind].decode()} {name[:8]} could not be read")
        return content

    def commit(self, name: str) -> Commit:
        head = _COMMIT_HEAD.match(self._content(name, COMMIT))
        commit = head and Commit(head[1].decode(), head[2].decode().split()[1::2])
        if not commit or any(len(each) != len(name) for each in (commit.tree, *commit.parents)):
            raise UnreadableError(f"the commit {name[:8]} is malformed")
        return commit

    def tree(self, name: str) -> Iterator[tuple[str, int, str]]:
        """Each entry's name, mode and object. Refuses what two programs could read differently."""
        content, position = self._content(name, TREE), 0
        seen = {b".", b".."}
        while position < len(content):
            entry = self._entry.match(content, position)
            if not entry or entry[2] in seen:
                raise UnreadableError(f"the tree {name[:8]} is malformed")
            seen.add(entry[2])
            position = entry.end()
            yield entry[2].decode(errors="surrogateescape"), int(entry[1], 8), entry[3].hex()
