"""Plain TCP from a port on the laptop's loopback to one in a sandbox."""

import asyncio
import contextlib
import errno
import functools
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from sandcastle.base.errors import SandcastleError
from sandcastle.base.reporter import Reporter
from sandcastle.ports.loopback import LoopbackPort
from sandcastle.ports.streams import SandboxStream, Stream, join
from sandcastle.state.records import Record


class Forward(NamedTuple):
    inner: int
    local: int


def parse_forward(text: str) -> Forward:
    match = re.fullmatch(r"([0-9]{1,5})(?::([0-9]{1,5}))?", text.strip())
    forward = Forward(int(match[1]), int(match[2] or match[1])) if match else None
    if not forward or not all(1 <= port <= 65535 for port in forward):
        raise SandcastleError(
            f"{text!r} is not PORT or PORT:LOCAL. Use numbers from 1 to 65535, as in 5432 or 5432:15432."
        )
    return forward


def _open(forward: Forward) -> LoopbackPort:
    try:
        return LoopbackPort(forward.local)
    except OSError as error:
        cause = {errno.EADDRINUSE: "is taken", errno.EACCES: "needs root"}.get(error.errno or 0)
        if not cause:
            raise
        other = forward.local + 10000 if forward.local < 50000 else forward.local - 10000
        raise SandcastleError(
            f"Port {forward.local} {cause} on this machine. Pick another: sc forward {forward.inner}:{other}"
        ) from None


def run_forwards(
    record: Record, forwards: Sequence[Forward], reporter: Reporter, when_open: Callable[[], None]
) -> None:
    """Forward until interrupted. Each connection looks the sandbox up again, so this outlasts a restart."""

    async def carry(port: int, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            server = await SandboxStream.open(record.id, port)
        except SandcastleError as error:
            reporter.note(str(error))
            return
        with contextlib.closing(server):
            await join(Stream(reader, writer), server)

    async def serve() -> None:
        with contextlib.ExitStack() as stack:
            opened = [(stack.enter_context(_open(forward)), forward.inner) for forward in forwards]
            when_open()
            await asyncio.gather(*(port.serve(functools.partial(carry, inner)) for port, inner in opened))

    asyncio.run(serve())
