"""Byte streams with one shape, whether to a client on the laptop or to a server in a sandbox."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from typing import Self

from host_agent.api import wire
from host_agent.api.ports import Destination
from host_agent.api.wire import Frame
from sandcastle.ports.dialling import dial

_PIECE = 256 * 1024
# Many, so that a host that is slow to fail does not hold up the others.
_diallers = ThreadPoolExecutor(128)


class Stream:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader = reader
        self._writer = writer

    async def read(self) -> bytes:
        """Empty at the end. Cancelling it loses nothing."""
        return await self._reader.read(_PIECE)

    async def write(self, data: bytes) -> None:
        self._writer.write(data)
        await self._writer.drain()

    def end_writing(self) -> None:
        self._writer.write_eof()

    def close(self) -> None:
        self._writer.close()


class SandboxStream(Stream):
    """To a server in a sandbox, in the control API's frames."""

    _header: tuple[int, int] | None = None

    @classmethod
    async def open(cls, sandbox_id: str, to: Destination) -> Self:
        channel = await asyncio.get_running_loop().run_in_executor(_diallers, dial, sandbox_id, to)
        return cls(*await asyncio.open_connection(sock=channel.socket, limit=_PIECE))

    async def read(self) -> bytes:
        kind: int = Frame.PING
        try:
            while kind == Frame.PING:
                self._header = self._header or wire.HEADER.unpack(
                    await self._reader.readexactly(wire.HEADER.size)
                )
                kind, size = self._header
                if size > wire.MAX_FRAME:
                    raise ConnectionError
                payload, self._header = await self._reader.readexactly(size), None
        except asyncio.IncompleteReadError:
            raise ConnectionError from None
        if kind != Frame.STDOUT:
            raise ConnectionError
        return payload

    async def write(self, data: bytes) -> None:
        if data:
            await super().write(wire.pack(Frame.STDIN, data))

    def end_writing(self) -> None:
        self._writer.write(wire.pack(Frame.STDIN))


async def join(one: Stream, other: Stream) -> None:
    """Carry bytes both ways, until both have ended or either fails."""

    async def carry(source: Stream, sink: Stream) -> None:
        while data := await source.read():
            await sink.write(data)
        sink.end_writing()

    try:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(carry(one, other))
            tasks.create_task(carry(other, one))
    except* OSError:
        pass
