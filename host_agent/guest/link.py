"""The host's end of the guest's socket. Every answer is checked, and none is waited for without end."""

import asyncio
import contextlib
import json
import os
import socket
from pathlib import Path
from typing import Any

from host_agent.util.descriptors import readable, writable
from host_agent.util.errors import HostError

MAX_REQUEST = 200_000
_MAX_ANSWER = 4096
_PATIENCE = 30


class GuestReply:
    """The reply socket of one request. Closing it hangs up on a command that the request spawned."""

    def __init__(self, reply: socket.socket) -> None:
        self._reply = reply

    async def answer(self) -> tuple[dict[str, Any], int | None]:
        """The next message, and the descriptor that came with it, which the caller must check and close."""
        await readable(self._reply.fileno())
        try:
            data, fds, _, _ = socket.recv_fds(self._reply, _MAX_ANSWER, 1)
        except ConnectionResetError:  # a signal crossed the exit and went unread; the exit code follows
            return await self.answer()
        except OSError:
            data, fds = b"", []
        try:
            message = json.loads(data)
        except (ValueError, RecursionError):
            message = {"error": "it stopped"}
        if not isinstance(message, dict) or "error" in message:
            for fd in fds:
                os.close(fd)
            cause = message["error"] if isinstance(message, dict) else "it answered nonsense"
            raise HostError(f"The sandbox could not do that: {cause}.")
        for extra in fds[1:]:
            os.close(extra)
        for fd in fds[:1]:
            os.set_inheritable(fd, False)
        return message, fds[0] if fds else None

    def tell(self, message: dict[str, Any]) -> None:
        with contextlib.suppress(OSError):
            self._reply.send(json.dumps(message).encode())

    def close(self) -> None:
        self._reply.close()


class GuestLink:
    def __init__(self, connection: socket.socket) -> None:
        self._connection = connection
        self._sending = asyncio.Lock()
        # Epoll's interest in a descriptor is one slot for each direction; this one is for `lost`.
        self.lost = asyncio.create_task(readable(connection.fileno()))
        """Done once the guest has gone. It never writes here, so anything to read means that."""

    @classmethod
    async def accept(cls, public: Path, timeout: float) -> "GuestLink":
        path = public / "guest.sock"
        path.unlink(missing_ok=True)
        folder = os.open(public, os.O_PATH)
        try:
            with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as listener:
                listener.bind(f"/proc/self/fd/{folder}/{path.name}")  # the full path may be too long
                path.chmod(0o666)
                listener.listen(1)
                listener.setblocking(False)
                async with asyncio.timeout(timeout):
                    connection, _ = await asyncio.get_running_loop().sock_accept(listener)
        finally:
            os.close(folder)
            path.unlink(missing_ok=True)
        connection.setblocking(False)
        return cls(connection)

    async def ask(self, request: dict[str, Any], *fds: int) -> tuple[GuestReply, dict[str, Any], int | None]:
        message = json.dumps(request).encode()
        if len(message) > MAX_REQUEST:
            raise HostError(f"The command and its variables exceed {MAX_REQUEST} bytes. Use stdin or a file.")
        ours, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        ours.setblocking(False)
        conversation = GuestReply(ours)
        try:
            async with asyncio.timeout(_PATIENCE):
                with theirs:
                    await self._send(message, [theirs.fileno(), *fds])
                return conversation, *await conversation.answer()
        except BaseException as error:
            conversation.close()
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

    async def listen(self, address: str, port: int, *, udp: bool = False) -> socket.socket:
        """A socket bound inside the sandbox. The guest shares it, and could make it block at any time."""
        conversation, _, fd = await self.ask({"op": "listen", "address": address, "port": port, "udp": udp})
        conversation.close()
        if fd is not None:
            try:
                handed = socket.socket(fileno=fd)
            except OSError:
                os.close(fd)
            else:
                kind = socket.SOCK_DGRAM if udp else socket.SOCK_STREAM
                if (handed.family, handed.type, handed.getsockname()) == (
                    socket.AF_INET,
                    kind,
                    (address, port),
                ):
                    return handed
                handed.close()
        raise HostError(f"The sandbox did not hand over its socket for port {port}.")

    async def unlisten(self, address: str, port: int) -> None:
        conversation, _, fd = await self.ask({"op": "unlisten", "address": address, "port": port})
        conversation.close()
        if fd is not None:
            os.close(fd)

    async def shut_down(self, timeout: float) -> None:
        """Give the sandbox's processes a moment to save and leave."""
        with contextlib.suppress(HostError, TimeoutError):
            async with asyncio.timeout(timeout):
                await self.ask({"op": "shutdown"})
