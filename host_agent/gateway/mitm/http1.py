"""mitmproxy's HTTP/1 ends, with the bounds and the rarer parts of the protocol that they lack."""

import re
from typing import override

import h11
from h11._readers import ChunkedReader
from h11._receivebuffer import ReceiveBuffer
from mitmproxy.net.http.http1 import assemble_response
from mitmproxy.proxy import commands, events
from mitmproxy.proxy.layers import http as http_layers
from mitmproxy.proxy.layers.http import _http1

from host_agent.gateway import limits
from host_agent.gateway.exchange import RefusalError, plain_refusal
from host_agent.gateway.mitm.stream import Steps

_REQUEST_START = re.compile(rb"[A-Za-z-]{1,20} [\x21-\xff]|[A-Za-z-]{0,20} ?\Z")
_INTERIM_REPLY = re.compile(rb"HTTP/1\.[01] 1(?!01)\d\d")
_END_OF_HEAD = re.compile(rb"\n\r?\n")


def _head_too_long() -> RefusalError:
    return RefusalError(f"the request's headers are over {limits.HEADER_BYTES // 1024} KB", 431)


class BoundedHttp1Server(_http1.Http1Server):
    _refused_bytes = 0
    _finishing = False

    @override
    def _handle_event(self, event: events.Event) -> Steps:
        if not isinstance(event, events.Wakeup):
            yield from super()._handle_event(event)
        elif self.state == self.read_headers:
            yield from self.read_headers(events.DataReceived(self.conn, b""))

    @override
    def mark_done(self, *, request: bool = False, response: bool = False) -> Steps:
        self._finishing = True
        yield from super().mark_done(request=request, response=response)
        self._finishing = False

    @override
    def read_headers(self, event: events.ConnectionEvent) -> Steps:
        if self._finishing:
            # A pipelined request waits for the next turn of the event loop. mitmproxy would read it now,
            # while the previous request still holds the connection to the origin.
            yield commands.RequestWakeup(0)
            return
        waiting = bytes(self.buf)
        if self._refused_bytes:
            self._discard_refused_head(waiting, ended=isinstance(event, events.ConnectionClosed))
            return
        # Some clients follow a body with an empty line, at which mitmproxy would wait for more data.
        if blank := len(waiting) - len(waiting.lstrip(b"\r\n")):
            self.buf.maybe_extract_at_most(blank)
            waiting = waiting[blank:]
        if waiting.startswith(b"PRI * ") or not _REQUEST_START.match(waiting):
            raise RefusalError("it is not HTTP. Other protocols need a rule such as `tcp DOMAIN:PORT`")
        limit = limits.HEADER_BYTES + limits.TARGET_BYTES
        if len(waiting) > limit and not _END_OF_HEAD.search(waiting, 0, limit):
            refusal = _head_too_long()
            yield commands.SendData(
                self.conn, assemble_response(plain_refusal(refusal.decision, refusal.status))
            )
            self._discard_refused_head(waiting, ended=False)
            return
        yield from super().read_headers(event)

    def _discard_refused_head(self, waiting: bytes, *, ended: bool) -> None:
        """Closing while the client still sends would reset the connection, and lose it the refusal."""
        self._refused_bytes += len(waiting)
        if ended or self._refused_bytes > limits.MB or _END_OF_HEAD.search(waiting):
            raise _head_too_long()
        self.buf.maybe_extract_at_most(len(waiting) - 2)


class _Http1ClientSkippingInterim(_http1.Http1Client):
    @override
    def read_headers(self, event: events.ConnectionEvent) -> Steps:
        """mitmproxy would take a 1xx reply for the final one."""
        while _INTERIM_REPLY.match(bytes(self.buf)) and self.buf.maybe_extract_lines():
            pass
        yield from super().read_headers(event)


class _DroppingTrailers(ChunkedReader):
    """mitmproxy raises an error on HTTP/1 trailers."""

    @override
    def __call__(self, buf: ReceiveBuffer) -> h11.Data | h11.EndOfMessage | None:
        event = super().__call__(buf)
        return h11.EndOfMessage() if isinstance(event, h11.EndOfMessage) else event


# mitmproxy makes these by name, and has no way to pass others.
http_layers.Http1Client = _Http1ClientSkippingInterim  # type: ignore[misc]
_http1.ChunkedReader = _DroppingTrailers  # type: ignore[misc]
