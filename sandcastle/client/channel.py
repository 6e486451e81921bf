"""Frames over a blocking socket, to the host agent or the daemon."""

import contextlib
import socket
import threading
import time

from host_agent.api import base
from host_agent.api.base import Frame
from sandcastle.base.errors import SandcastleError, UnreachableError


class Channel:
    """Any thread may send or close. One receives."""

    def __init__(self, connection: socket.socket) -> None:
        self.socket = connection
        self.idle_timeout: float | None = None
        """Seconds that the host agent may go without sending anything but pings."""
        self._sending = threading.Lock()

    def send(self, kind: Frame, payload: bytes = b"") -> None:
        try:
            with self._sending:
                self.socket.sendall(base.pack(kind, payload))
        except OSError as error:
            raise _lost() from error

    def receive(self) -> tuple[Frame, bytes]:
        """Raises an ERROR frame as a SandcastleError."""
        began = time.monotonic()
        while True:
            kind, size = base.HEADER.unpack(self._read(base.HEADER.size))
            if kind not in Frame or size > base.MAX_FRAME:
                raise _lost()
            payload = self._read(size)
            if kind == Frame.ERROR:
                raise SandcastleError(payload.decode(errors="replace"))
            if kind != Frame.PING:
                return Frame(kind), payload
            if self.idle_timeout is not None and time.monotonic() - began > self.idle_timeout:
                raise SandcastleError(f"A command in the sandbox was silent for {self.idle_timeout:g} s.")

    def _read(self, size: int) -> bytes:
        data = bytearray()
        while len(data) < size:
            try:
                piece = self.socket.recv(size - len(data))
            except OSError as error:
                raise _lost() from error
            if not piece:
                raise _lost()
            data += piece
        return bytes(data)

    def is_quiet(self) -> bool:
        """False if the other end has sent more, or has gone."""
        try:
            self.socket.recv(1, socket.MSG_PEEK | socket.MSG_DONTWAIT)
        except OSError as error:
            return isinstance(error, BlockingIOError)
        return False

    def close(self) -> None:
        with contextlib.suppress(OSError):
            self.socket.shutdown(socket.SHUT_RDWR)  # wakes a thread that is waiting on it
        self.socket.close()


def _lost() -> UnreachableError:
    return UnreachableError(
        "The connection to the sandbox was lost. `sc status` shows whether it still runs."
    )
