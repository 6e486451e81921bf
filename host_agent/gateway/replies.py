"""Prepares a reply that the gateway must read: to scrub secrets from it, or for a gate."""

from __future__ import annotations  # or those of inner functions are evaluated for each request

import zlib
from collections.abc import Callable, Iterator

from mitmproxy import http

from host_agent.gateway import limits
from host_agent.gateway.exchange import ChunkFilter, RefusalError
from host_agent.gateway.scrubber import LayeredScrubber, Scrubber

_GZIP_OR_ZLIB = 32 + zlib.MAX_WBITS


def scrub_headers(headers: http.Headers, scrubber: Scrubber | LayeredScrubber) -> None:
    if scrubber.finds_any(b"".join(map(b"".join, headers.fields))):
        headers.fields = tuple((scrubber.whole(key), scrubber.whole(value)) for key, value in headers.fields)


def read_through(
    response: http.Response,
    scrubber: LayeredScrubber,
    filters: list[ChunkFilter],
    *,
    has_body: bool,
    hide_tokens: ChunkFilter | None = None,
) -> Callable[[bytes], list[bytes]]:
    """Rewrites the reply's head, and returns what mitmproxy passes its body through.

    `hide_tokens` keeps the body's length. It comes before known tokens are scrubbed, since the sandbox may
    have planted one, such as `access_token`, that would disguise a new one.
    """
    encoding = (
        response.headers.get("content-encoding", "identity").lower().strip() if has_body else "identity"
    )
    transfer = response.headers.get("transfer-encoding", "chunked").lower()
    if encoding not in ("identity", "", "gzip", "x-gzip", "deflate") or transfer != "chunked":
        raise RefusalError("the reply has an encoding that the gateway cannot check for secrets", 502)
    inflater = _Inflater() if encoding not in ("identity", "") else None
    response.data.reason = scrubber.whole(response.data.reason)
    scrub_headers(response.headers, scrubber)
    if has_body and (inflater or filters or not scrubber.keeps_length):
        response.headers.pop("content-encoding", None)
        if response.headers.pop("content-length", None) is not None and response.is_http11:
            response.headers["transfer-encoding"] = "chunked"

    def scrubbed(chunk: bytes) -> Iterator[bytes]:
        if chunk:
            yield from map(scrubber.secrets.feed, inflater.inflate(chunk) if inflater else [chunk])
        else:
            yield scrubber.secrets.finish()

    def pieces(chunk: bytes) -> Iterator[bytes]:
        for piece in filter(None, scrubbed(chunk)):
            yield scrubber.tokens.feed(hide_tokens(piece) if hide_tokens else piece)
        if not chunk:
            yield scrubber.tokens.feed(hide_tokens(b"") if hide_tokens else b"") + scrubber.tokens.finish()

    def transform(chunk: bytes) -> list[bytes]:
        # An empty piece would end a chunked body, and means the end to a filter.
        passing = list(filter(None, pieces(chunk)))
        for each in filters:
            passing = list(filter(None, map(each, passing if chunk else [*passing, b""])))
        return passing

    return transform


class _Inflater:
    def __init__(self) -> None:
        self._stream = zlib.decompressobj(_GZIP_OR_ZLIB)

    def inflate(self, chunk: bytes) -> Iterator[bytes]:
        room = limits.INSPECTED_BODY_BYTES
        while chunk:
            if self._stream.eof:  # gzip members may follow one another
                self._stream = zlib.decompressobj(_GZIP_OR_ZLIB)
            try:
                piece = self._stream.decompress(chunk, room)
            except zlib.error:
                raise RefusalError("the reply is not in the encoding that it declares", 502) from None
            room -= len(piece)
            if not room:
                raise RefusalError("the reply expands too fast to be checked for secrets", 502)
            chunk = self._stream.unused_data
            yield piece
