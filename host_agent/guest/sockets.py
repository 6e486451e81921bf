"""A connection to a server in the sandbox.

The sandbox shares the socket and could make it block at any time, so no call here relies on its flags.
"""

import asyncio
import contextlib
import os
import socket
import threading
from collections.abc import Callable
from typing import Self

from host_agent.guest.link import GuestLink
from host_agent.util.descriptors import readable, writable
from host_agent.util.errors import HostError

_PIECE = 256 * 1024
_CONNECT_SECONDS = 30
_FAMILIES = (socket.AF_INET, socket.AF_INET6, socket.AF_UNIX)


class InnerSocket:
    def __init__(self, handed: socket.socket) -> None:
        self._socket = handed

    @classmethod
    async def dial(cls, guest: GuestLink, address: str, port: int | None) -> Self | None:
        """None if nothing listens there. With no port, the address is a Unix socket's path."""
        conversation, _, fd = await guest.ask({"op": "dial", "address": address, "port": port})
        conversation.close()
        if fd is None:
            return None
        try:
            inner = cls(socket.socket(fileno=fd))
        except OSError:
            os.close(fd)
            raise HostError("The sandbox did not hand over a socket.") from None
        connected = False
        try:
            connected = await inner._connects()
        finally:
            if not connected:
                inner.close()
        return inner if connected else None

    async def _connects(self) -> bool:
        if self._socket.family not in _FAMILIES or self._socket.type != socket.SOCK_STREAM:
            return False
        try:
            async with asyncio.timeout(_CONNECT_SECONDS):
                await writable(self._socket.fileno())
            # With nothing listening, the kernel can join a socket to itself.
            return bool(self._socket.getpeername() != self._socket.getsockname())
        except OSError:
            return False

    async def read(self) -> bytes:
        """Empty at the end, and after a reset."""
        while True:
            try:
                return self._socket.recv(_PIECE, socket.MSG_DONTWAIT)
            except BlockingIOError:
                await readable(self._socket.fileno())
            except OSError:
                return b""

    async def write(self, data: bytes) -> None:
        """A server may answer and close without reading, so what it will not take is dropped."""
        rest = memoryview(data)
        while rest:
            try:
                rest = rest[self._socket.send(rest, socket.MSG_DONTWAIT) :]
            except BlockingIOError:
                await writable(self._socket.fileno())
            except OSError:
                return

    def end_writing(self) -> None:
        with contextlib.suppress(OSError):
            self._socket.shutdown(socket.SHUT_WR)

    def close(self, then: Callable[[], object] = lambda: None) -> None:
        """On a thread, since SO_LINGER makes closing wait."""

        def finish() -> None:
            with contextlib.suppress(OSError):
                self._socket.close()
            then()

        threading.Thread(target=finish, daemon=True).start()
