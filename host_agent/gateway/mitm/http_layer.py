"""mitmproxy's HTTP layer with inspected streams, where each side reads only as fast as the other takes."""

from collections.abc import Callable
from typing import override

from mitmproxy.connection import Connection
from mitmproxy.proxy import commands, events
from mitmproxy.proxy.context import Context
from mitmproxy.proxy.layer import Layer
from mitmproxy.proxy.layers.http import GetHttpConnection, HttpLayer, HTTPMode
from mitmproxy.proxy.layers.http._base import HttpConnection
from mitmproxy.proxy.layers.http._events import RequestData, ResponseData
from mitmproxy.proxy.layers.http._http1 import Http1Connection
from mitmproxy.proxy.layers.websocket import WebsocketLayer

from host_agent.gateway import limits
from host_agent.gateway.exchange import RefusalError
from host_agent.gateway.inspection import Inspection
from host_agent.gateway.mitm.http1 import BoundedHttp1Server
from host_agent.gateway.mitm.http2 import Acknowledge, PacedHttp2, PacedHttp2Client, PacedHttp2Server
from host_agent.gateway.mitm.stream import InspectedStream, Steps

_BACKLOG = 256 * 1024
_FRAME_OVERHEAD = 64
_IDLE_ORIGINS = 8


class Wake(events.Event):
    """A gate wants more of a body."""


def _http_end(layer: Layer | None) -> HttpConnection | None:
    while layer is not None and not isinstance(layer, HttpConnection):
        layer = getattr(layer, "child_layer", None)  # beneath TLS
    return layer


class InspectedHttpLayer(HttpLayer):
    streams: dict[int, InspectedStream]  # type: ignore[assignment]

    def __init__(self, context: Context, inspect: Callable[[], Inspection], wake: Callable[[], None]) -> None:
        super().__init__(context, HTTPMode.regular)
        self._inspect = inspect
        self._wake = wake
        self._last_buffered = 0
        self._open: dict[int, Inspection] = {}

    @override
    def _handle_event(self, event: events.Event) -> Steps:
        client = self.context.client
        if isinstance(event, events.Start):
            end = PacedHttp2Server if client.alpn == b"h2" else BoundedHttp1Server
            self.connections[client] = end(self.context.fork())
        if not isinstance(event, Wake):
            yield from super()._handle_event(event)
        if isinstance(event, events.ConnectionClosed) and event.connection in self._idle_origins():
            del self.connections[event.connection]
        for stream_id in self._open.keys() - self.streams.keys():
            self._open.pop(stream_id).end()
        if any(each.alpn == b"h2" for each in self.connections):
            yield from self._acknowledge()

    @override
    def make_stream(self, stream_id: int) -> Steps:
        inspection = self._open[stream_id] = self._inspect()
        self.streams[stream_id] = InspectedStream(self.context.fork(), stream_id, inspection, self._wake)
        yield from self.event_to_child(self.streams[stream_id], events.Start())

    @override
    def get_connection(self, event: GetHttpConnection, *, reuse: bool = True) -> Steps:
        # mitmproxy would repeat one failure for as long as the client stays connected.
        for origin in (self.context.server, *self.connections):
            if origin.error:
                origin.error = None
        for origin in self._idle_origins()[:-_IDLE_ORIGINS] if len(self.connections) > _IDLE_ORIGINS else ():
            if origin.state:
                yield commands.CloseConnection(origin)
        yield from super().get_connection(event, reuse=reuse)

    def _idle_origins(self) -> list[Connection]:
        in_use = {self.context.client, self.context.server, *self.waiting_for_establishment}
        in_use |= {stream.context.server for stream in self.streams.values()}
        return [origin for origin in self.connections if origin not in in_use]

    def close(self) -> None:
        for stream in self.streams.values():
            stream.abandoned.set()
        while self._open:
            self._open.popitem()[1].end()

    def _end_of(self, connection: Connection) -> HttpConnection | None:
        return _http_end(self.connections.get(connection))

    def _ends(self) -> list[HttpConnection]:
        return [end for each, top in self.connections.items() if each.state and (end := _http_end(top))]

    def _upload_is_behind(self, stream: InspectedStream) -> bool:
        origin = self._end_of(stream.context.server)
        unsent = origin.unsent_for(stream.stream_id) if isinstance(origin, PacedHttp2Client) else 0
        return stream.queued(RequestData) > max(_BACKLOG, stream.wanted) or unsent > _BACKLOG

    def _download_is_behind(self, stream: InspectedStream) -> bool:
        client = self._end_of(self.context.client)
        unsent = client.unsent(stream.stream_id) if isinstance(client, PacedHttp2) else 0
        return stream.queued(ResponseData) + unsent > _BACKLOG

    def _acknowledge(self) -> Steps:
        for end in self._ends():
            for wire_id in list(end.unacknowledged) if isinstance(end, PacedHttp2) else ():
                if isinstance(end, PacedHttp2Client):
                    stream, behind = self.streams.get(end.their_stream_id[wire_id]), self._download_is_behind
                else:
                    stream, behind = self.streams.get(wire_id), self._upload_is_behind
                if not (stream and behind(stream)):
                    acknowledge = Acknowledge(wire_id, widen=self._last_buffered < limits.MB)
                    yield from self.event_to_child(self.connections[end.conn], acknowledge)

    def may_read(self, connection: Connection) -> bool:
        """HTTP/2 is paced for each stream, by its windows. HTTP/1 is paced by not reading."""
        end = self._end_of(connection)
        if not isinstance(end, Http1Connection):
            return True
        if connection is self.context.client:
            return len(end.buf) <= _BACKLOG and not any(map(self._upload_is_behind, self.streams.values()))
        return not any(
            self._download_is_behind(s) for s in self.streams.values() if s.context.server is connection
        )

    def buffered(self) -> int:
        """The bytes held for this connection. Raises RefusalError for a WebSocket message over the limit."""
        total = 0
        for end in self._ends():
            total += end.all_unsent() if isinstance(end, PacedHttp2) else 0
            total += len(end.buf) if isinstance(end, Http1Connection) else 0
        for stream in self.streams.values():
            total += stream.queued(RequestData) + stream.queued(ResponseData)
            if isinstance(socket := stream.child_layer, WebsocketLayer):
                frames = (socket.client_ws.frame_buf, socket.server_ws.frame_buf)
                partial = [sum(map(len, side)) + _FRAME_OVERHEAD * len(side) for side in frames]
                if max(partial) > limits.INSPECTED_BODY_BYTES:
                    raise RefusalError(
                        f"a WebSocket message is over {limits.INSPECTED_BODY_BYTES // limits.MB} MB"
                    )
                total += sum(partial)
        self._last_buffered = total
        return total
