"""The guest link for a sandbox that shares the host's kernel: a Unix socket that passes descriptors.

`container/guest.py` is the other end. The sandbox shares every socket that the guest passes, and could
make it block at any time, so no call here relies on a socket's flags.
"""

import asyncio
import contextlib
import errno
import json
import os
import select
import socket
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, Self

from host_agent.api.sandbox import TerminalSize
from host_agent.guest.link import (
    Address,
    ConnectionHandler,
    DatagramHandler,
    GuestCommand,
    GuestConnection,
    GuestLink,
)
from host_agent.util.descriptors import readable, writable
from host_agent.util.errors import HostError

_MAX_REQUEST = 200_000
_MAX_REPLY = 4096
_MAX_DATAGRAM = 1024
_READ_BYTES = 256 * 1024
_REQUEST_TIMEOUT = 30
_CONNECT_TIMEOUT = 30
_FAMILIES = (socket.AF_INET, socket.AF_INET6, socket.AF_UNIX)
_NO_LINGER = bytes(8)


class ReplySocket:
    """Each request has its own."""

    def __init__(self, connection: socket.socket) -> None:
        self._socket = connection

    async def receive(self) -> tuple[dict[str, Any], int | None]:
        """The next message, and the descriptor that came with it, which the caller must check and close."""
        await readable(self._socket.fileno())
        try:
            data, fds, _, _ = socket.recv_fds(self._socket, _MAX_REPLY, 1)
        except ConnectionResetError:  # a signal crossed the exit and went unread; the exit code follows
            return await self.receive()
        except OSError:
            data, fds = b"", []
        try:
            message = json.loads(data)
        except (ValueError, RecursionError):
            message = {"error": "it stopped"}
        if not isinstance(message, dict) or "error" in message:
            for fd in fds:
                os.close(fd)
            cause = message["error"] if isinstance(message, dict) else "its reply was malformed"
            raise HostError(f"The sandbox could not do that: {cause}.")
        if not fds:
            return message, None
        for extra in fds[1:]:
            os.close(extra)
        os.set_inheritable(fds[0], False)
        return message, fds[0]

    def send(self, message: dict[str, Any]) -> None:
        with contextlib.suppress(OSError):
            self._socket.send(json.dumps(message).encode())

    def close(self) -> None:
        self._socket.close()


class _Command(GuestCommand):
    def __init__(self, replies: ReplySocket, terminal: int | None) -> None:
        self._replies = replies
        self.terminal = terminal

    async def wait(self) -> int:
        message, fd = await self._replies.receive()
        if fd is not None:
            os.close(fd)
        if not isinstance(code := message.get("exit"), int):
            raise HostError("The sandbox did not say how the command ended.")
        return code % 256

    def send_signal(self, number: int) -> None:
        self._replies.send({"signal": number})

    def close(self) -> None:
        self._replies.close()


class SharedSocket(GuestConnection):
    def __init__(self, connection: socket.socket) -> None:
        self._socket = connection

    async def wait_connected(self) -> bool:
        if self._socket.family not in _FAMILIES or self._socket.type != socket.SOCK_STREAM:
            return False
        try:
            async with asyncio.timeout(_CONNECT_TIMEOUT):
                await writable(self._socket.fileno())
            # With nothing listening, the kernel can connect a socket to itself.
            return bool(self._socket.getpeername() != self._socket.getsockname())
        except OSError:
            return False

    async def read(self) -> bytes:
        while True:
            try:
                return self._socket.recv(_READ_BYTES, socket.MSG_DONTWAIT)
            except BlockingIOError:
                await readable(self._socket.fileno())
            except OSError:
                return b""

    async def write(self, data: bytes) -> None:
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


class DescriptorLink(GuestLink):
    def __init__(self, connection: socket.socket) -> None:
        self._connection = connection
        self._sending = asyncio.Lock()
        self._tcp_listeners: dict[Address, socket.socket] = {}
        self._udp_servers: list[asyncio.Task[None]] = []
        # The guest never writes here, so anything to read means that it has gone. Nothing else may wait
        # to read this descriptor: the event loop keeps one reader for each.
        self.lost = asyncio.create_task(readable(connection.fileno()))

    @classmethod
    async def accept(cls, public: Path) -> Self:
        """Wait for the guest to connect. `public` is the folder that is mounted in the sandbox."""
        path = public / "guest.sock"
        path.unlink(missing_ok=True)
        folder = os.open(public, os.O_PATH)
        try:
            with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as listener:
                listener.bind(f"/proc/self/fd/{folder}/{path.name}")  # the full path may be too long
                path.chmod(0o666)
                listener.listen(1)
                listener.setblocking(False)
                connection, _ = await asyncio.get_running_loop().sock_accept(listener)
        finally:
            os.close(folder)
            path.unlink(missing_ok=True)
        connection.setblocking(False)
        return cls(connection)

    async def spawn(
        self, argv: list[str], env: dict[str, str], cwd: str, stdio: list[int] | TerminalSize
    ) -> GuestCommand:
        pipes, size = (stdio, None) if isinstance(stdio, list) else ([], stdio)
        request = {"op": "spawn", "argv": argv, "env": env, "cwd": cwd, "tty": size}
        return _Command(*await self._begin(request, *pipes))

    async def listen_tcp(self, address: Address, handler: ConnectionHandler) -> None:
        listener = self._tcp_listeners[address] = await self._bind(address, socket.SOCK_STREAM)
        arguments = (listener, handler, asyncio.get_running_loop())
        threading.Thread(target=_accept_connections, args=arguments, daemon=True).start()

    async def listen_udp(self, address: Address, handler: DatagramHandler) -> None:
        server = await self._bind(address, socket.SOCK_DGRAM)
        self._udp_servers.append(asyncio.create_task(_serve_datagrams(server, handler)))

    async def unlisten_tcp(self, address: Address) -> None:
        _stop_accepting(self._tcp_listeners.pop(address))
        fd = await self._request({"op": "unlisten", "address": address[0], "port": address[1]})
        if fd is not None:
            os.close(fd)

    def stop_listening(self) -> None:
        for listener in self._tcp_listeners.values():
            _stop_accepting(listener)
        for server in self._udp_servers:
            server.cancel()

    async def dial(self, host: str, port: int | None) -> GuestConnection | None:
        fd = await self._request({"op": "dial", "address": host, "port": port})
        if fd is None:
            return None
        try:
            connection = SharedSocket(socket.socket(fileno=fd))
        except OSError:
            os.close(fd)
            raise HostError("The sandbox did not hand over a socket.") from None
        connected = False
        try:
            connected = await connection.wait_connected()
        finally:
            if not connected:
                connection.close()
        return connection if connected else None

    async def shut_down(self, timeout: float) -> None:
        with contextlib.suppress(HostError, TimeoutError):
            async with asyncio.timeout(timeout):
                await self._request({"op": "shutdown"})

    async def _bind(self, address: Address, kind: socket.SocketKind) -> socket.socket:
        host, port = address
        udp = kind == socket.SOCK_DGRAM
        fd = await self._request({"op": "listen", "address": host, "port": port, "udp": udp})
        if fd is not None:
            try:
                bound = socket.socket(fileno=fd)
            except OSError:
                os.close(fd)
            else:
                if bound.family == socket.AF_INET and bound.type == kind and bound.getsockname() == address:
                    return bound
                bound.close()
        raise HostError(f"The sandbox did not hand over its socket for port {port}.")

    async def _request(self, request: dict[str, Any]) -> int | None:
        """For a request that has one reply. Returns the descriptor that came with it."""
        replies, fd = await self._begin(request)
        replies.close()
        return fd

    async def _begin(self, request: dict[str, Any], *fds: int) -> tuple[ReplySocket, int | None]:
        """Waits for the first reply, and returns the descriptor that came with it."""
        message = json.dumps(request).encode()
        if len(message) > _MAX_REQUEST:
            raise HostError(
                f"The command and its variables exceed {_MAX_REQUEST} bytes. Use stdin or a file."
            )
        ours, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        ours.setblocking(False)
        replies = ReplySocket(ours)
        try:
            async with asyncio.timeout(_REQUEST_TIMEOUT):
                with theirs:
                    await self._send(message, [theirs.fileno(), *fds])
                _, fd = await replies.receive()
                return replies, fd
        except BaseException as error:
            replies.close()
            if isinstance(error, OSError):
                raise HostError(
                    "The sandbox is not answering. `sc stop` and `sc start` restart it."
                ) from None
            raise

    async def _send(self, message: bytes, fds: list[int]) -> None:
        async with self._sending:
            while True:
                try:
                    socket.send_fds(self._connection, [message], fds)
                    return
                except BlockingIOError:
                    await writable(self._connection.fileno())


def _accept_connections(
    listener: socket.socket, handler: ConnectionHandler, loop: asyncio.AbstractEventLoop
) -> None:
    """Runs on a thread, since the sandbox can make `accept` block."""
    undelivered = threading.Semaphore(64)

    def deliver(connection: socket.socket) -> None:
        undelivered.release()
        handler(connection, connection.getsockname()[:2])

    poll = select.poll()
    poll.register(listener, select.POLLIN)
    with listener:
        while poll.poll():
            try:
                connection, _ = listener.accept()
            except OSError as error:
                if error.errno == errno.EINVAL:  # shut down
                    return
                time.sleep(0.05)
            else:
                # Inherited from the listener, where the sandbox could set it to make `close` block.
                connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, _NO_LINGER)
                undelivered.acquire()
                loop.call_soon_threadsafe(deliver, connection)


def _stop_accepting(listener: socket.socket) -> None:
    """The listener's thread then closes it, and ends."""
    with contextlib.suppress(OSError):
        listener.shutdown(socket.SHUT_RDWR)


async def _serve_datagrams(server: socket.socket, handler: DatagramHandler) -> None:
    while True:
        await readable(server.fileno())
        with contextlib.suppress(Exception):  # a malformed datagram gets no reply
            packet, client = server.recvfrom(_MAX_DATAGRAM, socket.MSG_DONTWAIT)
            server.sendto(await handler(packet), socket.MSG_DONTWAIT, client)
