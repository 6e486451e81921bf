"""mitmproxy's HTTP/1 and HTTP/2 ends, with the bounds that it lacks."""

import re
from collections import Counter
from dataclasses import dataclass

from h2.connection import H2Connection
from mitmproxy.net.http.http1 import assemble_response
from mitmproxy.proxy import commands, events
from mitmproxy.proxy.context import Context
from mitmproxy.proxy.layers import http as http_layers
from mitmproxy.proxy.layers.http._base import HttpEvent
from mitmproxy.proxy.layers.http._events import RequestData
from mitmproxy.proxy.layers.http._http1 import Http1Server
from mitmproxy.proxy.layers.http._http2 import Http2Client, Http2Connection, Http2Server

from host_agent.gateway import limits
from host_agent.gateway.exchange import RefusalError, plain_refusal
from host_agent.gateway.mitm.stream import Steps

_STREAM_WINDOW = 2 * limits.MB
_REQUEST_START = re.compile(rb"[\r\n]*(?:[A-Za-z-]{1,20} [\x21-\xff]|[A-Za-z-]{0,20} ?\Z)")


class BoundedHttp1Server(Http1Server):
    def read_headers(self, event: events.ConnectionEvent) -> Steps:
        waiting = bytes(self.buf)
        if waiting.startswith(b"PRI * ") or not _REQUEST_START.match(waiting):
            raise RefusalError("it is not HTTP. Other protocols need a rule such as `tcp DOMAIN:PORT`")
        limit = limits.HEADER_BYTES + limits.TARGET_BYTES
        if len(waiting) > limit and not re.search(rb"\n\r?\n", waiting[:limit]):
            refusal = RefusalError(f"the request's headers are over {limits.HEADER_BYTES // 1024} KB", 431)
            yield commands.SendData(
                self.conn, assemble_response(plain_refusal(refusal.decision, refusal.status))
            )
            raise refusal
        yield from super().read_headers(event)


@dataclass
class Acknowledge(HttpEvent):
    """Let the peer send more on a stream. `stream_id` is the one on the wire."""

    stream_id: int


class PacedHttp2(Http2Connection):
    """mitmproxy opens its window fully and acknowledges at once, so a slow reader would fill our memory."""

    def __init__(self, context: Context) -> None:
        super().__init__(context)  # type: ignore[call-arg]
        self.h2_conn.local_settings.initial_window_size = _STREAM_WINDOW
        self.h2_conn.local_settings.acknowledge()
        self.unacknowledged: Counter[int] = Counter()
        self.h2_conn.acknowledge_received_data = self._defer  # type: ignore[method-assign]

    def _defer(self, acknowledged_size: int, stream_id: int) -> None:
        self.unacknowledged[stream_id] += acknowledged_size

    def _handle_event(self, event: events.Event) -> Steps:
        if isinstance(event, Acknowledge):
            size = self.unacknowledged.pop(event.stream_id)
            H2Connection.acknowledge_received_data(self.h2_conn, size, event.stream_id)
            if data := self.h2_conn.data_to_send():
                yield commands.SendData(self.conn, data)
        else:
            yield from super()._handle_event(event)

    def unsent(self, stream_id: int) -> int:
        """What waits for the peer's window."""
        return sum(len(piece.data) for piece in self.h2_conn.stream_buffers.get(stream_id, ()))

    def all_unsent(self) -> int:
        return sum(map(self.unsent, self.h2_conn.stream_buffers))


class PacedHttp2Server(PacedHttp2, Http2Server):
    pass


class PacedHttp2Client(PacedHttp2, Http2Client):
    def unsent_for(self, client_stream_id: int) -> int:
        queued = self.stream_queue.get(client_stream_id, ())
        return self.unsent(self.our_stream_id.get(client_stream_id, 0)) + sum(
            len(event.data) for event in queued if isinstance(event, RequestData)
        )


# The HTTP layer makes its upstream ends by this name, and has no way to pass another.
http_layers.Http2Client = PacedHttp2Client  # type: ignore[misc]
