"""The host agent's interface to the guest, which is pid 1 of a sandbox. Each runtime supplies one.

The guest is untrusted: an implementation validates every reply, and never lets it block the event loop.
"""

import abc
import asyncio
import socket
from collections.abc import Awaitable, Callable

from host_agent.api.sandbox import TerminalSize

type Address = tuple[str, int]

type ConnectionHandler = Callable[[socket.socket, Address], None]
"""Receives a new connection, which it must close, and the address that the client dialled."""

type DatagramHandler = Callable[[bytes], Awaitable[bytes]]
"""Returns the reply. If it raises, none is sent."""


class GuestCommand(abc.ABC):
    terminal: int | None = None
    """The master side of its terminal, if it has one. The caller validates and closes it."""

    @abc.abstractmethod
    async def wait(self) -> int:
        """Returns the exit code."""

    @abc.abstractmethod
    def send_signal(self, number: int) -> None: ...

    @abc.abstractmethod
    def close(self) -> None:
        """Sends SIGHUP if the command is still running."""


class GuestConnection(abc.ABC):
    """A connection to a server in the sandbox."""

    @abc.abstractmethod
    async def read(self) -> bytes:
        """Empty at the end, and after a reset."""

    @abc.abstractmethod
    async def write(self, data: bytes) -> None:
        """A server may reply and close without reading, so data that it does not accept is dropped."""

    @abc.abstractmethod
    def end_writing(self) -> None: ...

    @abc.abstractmethod
    def close(self, then: Callable[[], object] = lambda: None) -> None:
        """Returns at once. `then` is called, on any thread, when the connection has closed."""


class GuestLink(abc.ABC):
    """A request that fails raises HostError."""

    lost: asyncio.Future[None]
    """Done once the guest has gone."""

    @abc.abstractmethod
    async def spawn(
        self, argv: list[str], env: dict[str, str], cwd: str, stdio: list[int] | TerminalSize
    ) -> GuestCommand:
        """Start a command on three pipes, which the caller closes afterwards, or on a new terminal."""

    @abc.abstractmethod
    async def listen_tcp(self, address: Address, handler: ConnectionHandler) -> None:
        """Accept the connections that the sandbox's processes make to this address."""

    @abc.abstractmethod
    async def listen_udp(self, address: Address, handler: DatagramHandler) -> None: ...

    @abc.abstractmethod
    async def unlisten_tcp(self, address: Address) -> None:
        """Stop accepting, and free the port for the sandbox's own servers."""

    @abc.abstractmethod
    def stop_listening(self) -> None:
        """Stop serving every address, without waiting for the guest."""

    @abc.abstractmethod
    async def dial(self, host: str, port: int | None) -> GuestConnection | None:
        """None if nothing listens there. With no port, `host` is the path of a Unix socket."""

    @abc.abstractmethod
    async def shut_down(self, timeout: float) -> None:
        """Ask the sandbox's processes to exit, and wait at most `timeout` seconds. Never raises."""
