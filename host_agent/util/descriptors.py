"""Waiting on, and reading from, bare file descriptors without blocking the event loop."""

import asyncio
import os
from collections.abc import Callable

# At least the most that a pipe can hold, so one read empties it.
_READ_SIZE = 1024 * 1024


async def _ready(
    fd: int, add: Callable[[int, Callable[[], None]], None], remove: Callable[[int], bool]
) -> None:
    ready = asyncio.Event()
    add(fd, ready.set)
    try:
        await ready.wait()
    finally:
        remove(fd)


async def readable(fd: int) -> None:
    loop = asyncio.get_running_loop()
    await _ready(fd, loop.add_reader, loop.remove_reader)


async def writable(fd: int) -> None:
    loop = asyncio.get_running_loop()
    await _ready(fd, loop.add_writer, loop.remove_writer)


def read_waiting(fd: int) -> bytes | None:
    """Reads a non-blocking descriptor. Returns None if nothing is ready, and no bytes at the end."""
    try:
        return os.read(fd, _READ_SIZE)
    except BlockingIOError:
        return None


async def write_all(fd: int, data: bytes) -> None:
    rest = memoryview(data)
    while rest:
        try:
            rest = rest[os.write(fd, rest) :]
        except BlockingIOError:
            await writable(fd)
