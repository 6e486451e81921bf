"""mitmproxy's HTTP/2 ends, with flow control and a graceful goodbye."""

from collections import Counter
from dataclasses import dataclass
from typing import override

from h2.connection import H2Connection
from h2.errors import ErrorCodes
from h2.events import Event, StreamReset
from hyperframe.frame import Frame, GoAwayFrame
from mitmproxy.connection import ConnectionState
from mitmproxy.proxy import commands, events
from mitmproxy.proxy.context import Context
from mitmproxy.proxy.layers import http as http_layers
from mitmproxy.proxy.layers.http._base import HttpEvent
from mitmproxy.proxy.layers.http._events import RequestData
from mitmproxy.proxy.layers.http._http2 import Http2Client, Http2Connection, Http2Server, StreamState

from host_agent.gateway import limits
from host_agent.gateway.mitm.stream import Steps

# A stream that stalls holds its whole window in our memory, so only a few get one wide enough for bulk.
_WINDOW = 256 * 1024
_WIDE_WINDOW = 4 * limits.MB
_WIDE_STREAMS = 8


@dataclass
class Acknowledge(HttpEvent):
    """Let the peer send more on a stream. `stream_id` is the one on the wire."""

    stream_id: int
    widen: bool
    """Little is waiting to be read, so there is room for a wide window."""


class PacedHttp2(Http2Connection):
    """mitmproxy opens its window fully and acknowledges at once, so a slow reader would fill our memory."""

    def __init__(self, context: Context) -> None:
        super().__init__(context)  # type: ignore[call-arg]
        self.h2_conn.local_settings.initial_window_size = _WINDOW
        self.h2_conn.local_settings.acknowledge()
        self._wide: set[int] = set()
        self.unacknowledged: Counter[int] = Counter()
        self.h2_conn.acknowledge_received_data = self._defer  # type: ignore[method-assign]

    def _defer(self, acknowledged_size: int, stream_id: int) -> None:
        self.unacknowledged[stream_id] += acknowledged_size

    @override
    def _handle_event(self, event: events.Event) -> Steps:
        if isinstance(event, Acknowledge):
            size = self.unacknowledged.pop(event.stream_id)
            H2Connection.acknowledge_received_data(self.h2_conn, size, event.stream_id)
            if event.widen:
                self._widen(event.stream_id)
            if data := self.h2_conn.data_to_send():
                yield commands.SendData(self.conn, data)
        else:
            yield from super()._handle_event(event)

    def _widen(self, stream_id: int) -> None:
        self._wide &= self.streams.keys()
        if stream_id not in self._wide and len(self._wide) < _WIDE_STREAMS and not self.is_closed(stream_id):
            self._wide.add(stream_id)
            self.h2_conn.increment_flow_control_window(_WIDE_WINDOW, stream_id)

    def unsent(self, stream_id: int) -> int:
        """What waits for the peer's window."""
        return sum(len(piece.data) for piece in self.h2_conn.stream_buffers.get(stream_id, ()))

    def all_unsent(self) -> int:
        return sum(map(self.unsent, self.h2_conn.stream_buffers))


class PacedHttp2Server(PacedHttp2, Http2Server):
    pass


class PacedHttp2Client(PacedHttp2, Http2Client):
    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.h2_conn._frame_dispatch_table[GoAwayFrame] = self._go_away

    def _go_away(self, frame: GoAwayFrame) -> tuple[list[Frame], list[Event]]:
        """The origin will still finish the streams that it has taken, which h2 would drop."""
        if frame.error_code or not self.streams:
            return self.h2_conn._receive_goaway_frame(frame)
        self.conn.state &= ~ConnectionState.CAN_WRITE  # so that the next request dials afresh
        untaken = [wire_id for wire_id in self.streams if wire_id > frame.last_stream_id]
        return [], [
            StreamReset(stream_id=wire_id, error_code=ErrorCodes.REFUSED_STREAM) for wire_id in untaken
        ]

    @override
    def close_connection(self, msg: str) -> Steps:
        """Also fail the requests that still wait for a stream, under ids that the wire never uses."""
        for waiting in self.stream_queue:
            self.their_stream_id[-waiting] = waiting
            self.streams[-waiting] = StreamState.EXPECTING_HEADERS
        self.stream_queue.clear()
        yield from super().close_connection(msg)

    def unsent_for(self, client_stream_id: int) -> int:
        queued = self.stream_queue.get(client_stream_id, ())
        return self.unsent(self.our_stream_id.get(client_stream_id, 0)) + sum(
            len(event.data) for event in queued if isinstance(event, RequestData)
        )


# The HTTP layer makes its upstream ends by this name, and has no way to pass another.
http_layers.Http2Client = PacedHttp2Client  # type: ignore[misc]
