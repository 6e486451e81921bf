"""Finds the messages in a Streamable HTTP reply, and passes on what `show` makes of each."""

import json
import re
from collections.abc import Callable

from host_agent.gateway.exchange import RefusalError
from host_agent.gateway.limits import INSPECTED_BODY_BYTES, MB
from host_agent.policy.mcp.messages import Message

type Show = Callable[[Message], Message | None]

_LINE_END = re.compile(rb"\r\n|\r|\n")


def _rewritten(data: bytes, show: Show) -> bytes | None:
    """None if it is not JSON."""
    try:
        found = json.loads(data.decode("utf-8-sig", errors="replace"))
    except (ValueError, RecursionError):
        return None
    each = found if isinstance(found, list) else [found]
    kept = [shown for message in each if isinstance(message, dict) and (shown := show(message))]
    return json.dumps(kept if isinstance(found, list) else kept[0]).encode() if kept else b""


def _check_size(size: int) -> None:
    if size > INSPECTED_BODY_BYTES:
        raise RefusalError(f"a message from the MCP server is over {INSPECTED_BODY_BYTES // MB} MB", 502)


class WholeReply:
    def __init__(self, show: Show) -> None:
        self._show = show
        self._held = bytearray()

    def feed(self, chunk: bytes) -> bytes:
        self._held += chunk
        _check_size(len(self._held))
        if chunk:
            return b""
        rewritten = _rewritten(bytes(self._held), self._show)
        return bytes(self._held) if rewritten is None else rewritten  # such as a page that explains a 401


class EventStream:
    def __init__(self, show: Show) -> None:
        self._show = show
        self._line = bytearray()
        self._data = bytearray()
        self._after_return = False
        self.resumable = False

    def feed(self, chunk: bytes) -> bytes:
        """An event that the stream's end cuts short is dropped, as a client would drop it."""
        fresh = chunk.removeprefix(b"\n") if self._after_return else chunk
        self._after_return = chunk.endswith(b"\r")
        *ends, rest = _LINE_END.split(fresh)
        passing = []
        for end in ends:
            passing.append(self._take(bytes(self._line + end)))
            self._line.clear()
        self._line += rest
        _check_size(len(self._line) + len(self._data))
        return b"".join(passing)

    def _take(self, line: bytes) -> bytes:
        field, _, value = line.removeprefix(b"\xef\xbb\xbf").partition(b":")
        if field == b"data":
            self._data += value + b"\n"
            return b""
        if line:
            self.resumable |= field == b"id"
            return line + b"\n"
        data, self._data = bytes(self._data), bytearray()
        # Even with nothing to show, the event tells the client its id.
        return b"data: " + (_rewritten(data, self._show) or b"") + b"\n\n" if data else b"\n"
