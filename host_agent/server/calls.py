"""Runs a command in the sandbox for a caller, and opens the canary that `sc verify` aims at."""

import asyncio
import contextlib
import secrets
import socket
from typing import NoReturn

from host_agent.api.base import Frame
from host_agent.api.sandbox import Canary, Exec, Exited, OpenCanary, Steer
from host_agent.control.server import Caller
from host_agent.guest.processes import Process, Processes
from host_agent.store.layout import Layout

_MAX_SEEN = 100
_MAX_BYTES = 8192
_REPLY = b"HTTP/1.1 200 OK\r\ncontent-length: 0\r\nconnection: close\r\n\r\n"


async def run_for_caller(processes: Processes, command: Exec, caller: Caller) -> Exited:
    async with processes.spawn(command) as process, asyncio.TaskGroup() as tasks:
        steering = tasks.create_task(_take_input(process, caller))
        outputs = [
            tasks.create_task(_pass_output(process, process.stdout, Frame.STDOUT, caller)),
            tasks.create_task(_pass_output(process, process.stderr, Frame.STDERR, caller)),
        ]
        code = await asyncio.shield(process.exit_code)
        await asyncio.wait(outputs)
        steering.cancel()
    return Exited(code=code)


async def _pass_output(process: Process, fd: int, kind: Frame, caller: Caller) -> None:
    async with contextlib.aclosing(process.output(fd)) as chunks:
        async for chunk in chunks:
            await caller.send(kind, chunk)


async def _take_input(process: Process, caller: Caller) -> None:
    while True:
        kind, payload = await caller.receive()
        if kind is Frame.MESSAGE:
            steer = Steer.model_validate_json(payload)
            if steer.signal:
                process.send_signal(steer.signal)
            if steer.resize:
                process.resize(steer.resize)
        elif payload:
            await process.write(payload)
        else:
            process.close_stdin()


async def open_canary(layout: Layout, call: OpenCanary, caller: Caller) -> NoReturn:
    seen: list[bytes] = []

    async def answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with contextlib.suppress(OSError), contextlib.closing(writer):
            async with asyncio.timeout(5):
                if len(seen) < _MAX_SEEN:
                    seen.append(await reader.read(_MAX_BYTES))
                    writer.write(_REPLY)
                    await reader.read(_MAX_BYTES)  # closing with input unread would reset the connection

    # A loopback address that nothing else uses, so that allowing it for a moment opens nothing else.
    address = "127." + ".".join(str(100 + secrets.randbelow(100)) for _ in range(3))
    file = layout.root / f"canary-{secrets.token_hex(8)}"
    with contextlib.ExitStack() as held:
        server = held.enter_context(contextlib.closing(await asyncio.start_server(answer, address, 0)))
        port = server.sockets[0].getsockname()[1]
        datagrams = held.enter_context(socket.socket(type=socket.SOCK_DGRAM))
        datagrams.bind((address, port))
        file.touch(0o644)
        held.callback(file.unlink, missing_ok=True)
        while True:
            with contextlib.suppress(BlockingIOError):
                while len(seen) < _MAX_SEEN:
                    seen.append(datagrams.recv(_MAX_BYTES, socket.MSG_DONTWAIT))
            texts = [data.decode(errors="replace") for data in seen]
            await caller.reply(Canary(file=str(file), address=address, port=port, seen=texts))
            await caller.receive()
