"""Joins a caller to a command in the sandbox."""

import asyncio
import contextlib

from host_agent.api.commands import Exec, Exited, Steer
from host_agent.api.wire import Frame
from host_agent.control import Caller
from host_agent.processes import Process, Processes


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
