"""A program that the host agent keeps running in the sandbox."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable

from host_agent.api.sandbox import Exec
from host_agent.guest.processes import Processes
from host_agent.util.errors import HostError

_START_SECONDS = 120
_KEPT_OUTPUT = 1500


class BackgroundProcess:
    def __init__(self, processes: Processes, title: str) -> None:
        self._processes = processes
        self._title = title
        self._task: asyncio.Task[None] | None = None
        self._output = b""

    @property
    def running(self) -> bool:
        return bool(self._task and not self._task.done())

    def start(self, argv: list[str], env: dict[str, str]) -> None:
        if not self.running:
            self._output = b""
            merged = ["sh", "-c", 'exec "$@" 2>&1', "sh", *argv]
            self._task = asyncio.create_task(self._run(Exec(argv=merged, env=env)))

    async def _run(self, command: Exec) -> None:
        try:
            async with self._processes.spawn(command) as process:
                process.close_stdin()
                async with contextlib.aclosing(process.output(process.stdout)) as chunks:
                    async for chunk in chunks:
                        self._output = (self._output + chunk)[-_KEPT_OUTPUT:]
        except HostError as error:
            self._output = str(error).encode()

    async def stop(self) -> None:
        if self._task and self._task.cancel():
            await asyncio.wait([self._task])

    async def wait_until(self, is_ready: Callable[[], Awaitable[bool]]) -> None:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_START_SECONDS):
                while self.running:
                    if await is_ready():
                        return
                    await asyncio.sleep(0.25)
        await self.stop()
        raise HostError(f"{self._title} did not start:\n{self._output.decode(errors='replace').strip()}")
