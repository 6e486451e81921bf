"""Finds secrets' values in bytes, in their common encodings, and replaces them in a stream."""

import base64
import bz2
import functools
import gzip
import itertools
import json
import lzma
import re
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import IO
from urllib.parse import quote, quote_plus

CHUNK = 1024 * 1024
_ARCHIVE_MAGIC = (b"\x1f\x8b\x08", b"PK\x03\x04", b"\xfd7zXZ\0", *(b"BZh%d1AY&SY" % n for n in range(1, 10)))
_ARCHIVE_DEPTH = 2

type _Encoding = Callable[[str], bytes]


@dataclass(frozen=True, order=True)
class Value:
    name: str
    text: str = field(repr=False)


def _utf16(text: str) -> bytes:
    """Without its last zero, ASCII matches in either byte order."""
    return text.encode("utf-16-le").removesuffix(b"\0")


_TEXT_ENCODINGS: tuple[_Encoding, ...] = (
    str.encode,
    lambda text: quote(text).encode(),
    lambda text: quote(text, safe="").encode(),
    lambda text: quote_plus(text).encode(),
    lambda text: json.dumps(text)[1:-1].encode(),
    lambda text: json.dumps(text)[1:-1].replace("/", "\\/").encode(),
    _utf16,
)


def _base64(text: str, *, length: int, offset: int, alphabet: bytes, is_last: bool) -> bytes:
    """The letters that do not depend on what surrounds `text`. A fixed `length` lets the rest decode."""
    encoded = base64.b64encode(bytes(offset) + text.encode().ljust(length, b"x")[:length], alphabet)
    return encoded[(offset * 8 + 5) // 6 : None if is_last else (offset + length) * 8 // 6]


def _base64_encodings(value: Value, *, is_last: bool) -> Iterator[_Encoding]:
    length = len(value.text.encode())
    for offset, alphabet in itertools.product(range(3), (b"+/", b"-_")):
        yield functools.partial(_base64, length=length, offset=offset, alphabet=alphabet, is_last=is_last)


class Search:
    """Searches for a set of values. Of two secrets with the same value, the first is reported."""

    def __init__(self, values: Iterable[Value]) -> None:
        self.values = list(values)
        self.forms: dict[bytes, tuple[Value, _Encoding]] = {}
        for value in self.values:
            for encode in (*_TEXT_ENCODINGS, *_base64_encodings(value, is_last=False)):
                self.forms.setdefault(encode(value.text), (value, encode))
        self._needles = list(self.forms)
        self._text_needles = [form for form in self.forms if b"\0" not in form]
        # Each holds one of the needles, and gives an exact placeholder where the base64 ends with the value.
        for value in self.values:
            for encode in _base64_encodings(value, is_last=True):
                self.forms.setdefault(encode(value.text), (value, encode))
        self._overlap = max(map(len, self.forms), default=1)

    def in_bytes(self, data: bytes) -> set[Value]:
        needles = self._needles if b"\0" in data else self._text_needles
        return {self.forms[needle][0] for needle in needles if needle in data}

    def in_stream(self, chunks: Iterable[bytes], depth: int = _ARCHIVE_DEPTH) -> set[Value]:
        """Reads the whole stream, and searches inside it if it is an archive."""
        chunks = iter(chunks)
        first = next(chunks, b"")
        whole = itertools.chain([first], chunks)
        if not depth or not is_archive(first):
            return self._in_chunks(whole)
        with tempfile.SpooledTemporaryFile(16 * CHUNK) as copy:
            for chunk in whole:
                copy.write(chunk)
            copy.seek(0)
            found = self._in_chunks(chunks_of(copy))
            for member in _members(copy, first):
                found |= self.in_stream(member, depth - 1)
        return found

    def _in_chunks(self, chunks: Iterable[bytes]) -> set[Value]:
        found: set[Value] = set()
        previous = b""
        for chunk in chunks:
            previous = previous[-self._overlap :] + chunk
            found |= self.in_bytes(previous)
        return found

    def unfinished_from(self, data: bytes, start: int) -> int:
        """The first position from which the rest of `data` could be the beginning of a value."""
        earliest = len(data)
        for form in self.forms:
            position = data.find(form[:1], max(start, len(data) - len(form) + 1), earliest)
            while position >= 0 and not form.startswith(data[position:]):
                position = data.find(form[:1], position + 1, earliest)
            if position >= 0:
                earliest = position
        return earliest


def chunks_of(file: IO[bytes]) -> Iterator[bytes]:
    return iter(functools.partial(file.read, CHUNK), b"")


def is_archive(start: bytes) -> bool:
    return start.startswith(_ARCHIVE_MAGIC)


def _members(archive: IO[bytes], magic: bytes) -> Iterator[Iterator[bytes]]:
    """The uncompressed content of each file in it, as far as that can be read."""
    unreadable = (OSError, EOFError, RuntimeError, ValueError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)

    def content(open_member: Callable[[], IO[bytes]]) -> Iterator[bytes]:
        try:
            with open_member() as member:
                yield from chunks_of(member)
        except unreadable:
            return

    archive.seek(0)
    if not magic.startswith(b"PK"):
        openers: dict[bytes, Callable[..., IO[bytes]]] = {
            b"\x1f": gzip.open,  # type: ignore[dict-item]
            b"B": bz2.open,
            b"\xfd": lzma.open,
        }
        yield content(functools.partial(openers[magic[:1]], archive, "rb"))
        return
    try:
        zipped = zipfile.ZipFile(archive)
    except unreadable:
        return
    with zipped:
        for entry in zipped.infolist():
            yield content(functools.partial(zipped.open, entry))


class Replacer:
    """Replaces values in one stream. It holds bytes back only while they could begin a value."""

    def __init__(
        self, search: Search, placeholder_of: Callable[[Value], str], *, is_text: bool = False
    ) -> None:
        """Unless `is_text`, a zero byte marks the stream as binary."""
        self.search = search
        self._placeholder_of = placeholder_of
        self._is_text = is_text
        self._is_binary = False
        self.held = b""
        self.replaced: set[Value] = set()
        self.skipped: set[Value] = set()
        """Values left in binary data, which a change of length would corrupt."""

    def feed(self, chunk: bytes, *, is_last: bool = False) -> bytes:
        search, data = self.search, self.held + chunk
        self._is_binary |= not self._is_text and b"\0" in data
        end = len(data) if is_last else search.unfinished_from(data, 0)
        pieces, position = [], 0
        if search.in_bytes(data):
            present = sorted((form for form in search.forms if form in data), key=len, reverse=True)
            for match in re.finditer(b"|".join(map(re.escape, present)), data):
                if match.start() >= end:
                    break
                pieces += [data[position : match.start()], self._replacement(match[0])]
                position = match.end()
                if position > end:
                    end = search.unfinished_from(data, position)
        self.held = data[end:]
        return b"".join([*pieces, data[position:end]])

    def over(self, chunks: Iterable[bytes]) -> Iterator[bytes]:
        yield from map(self.feed, chunks)
        yield self.feed(b"", is_last=True)

    def _replacement(self, form: bytes) -> bytes:
        value, encode = self.search.forms[form]
        replacement = encode(self._placeholder_of(value))
        if self._is_binary and len(replacement) != len(form) and encode is not _utf16:
            self.skipped.add(value)
            return form
        self.replaced.add(value)
        return replacement
