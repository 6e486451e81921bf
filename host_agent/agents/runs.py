"""The host's side of `container/agent_run.sh`."""

import contextlib
from collections.abc import AsyncGenerator

from host_agent.api.agents import AGENT_FILES
from host_agent.api.commands import Exec
from host_agent.api.launch import WORKSPACE
from host_agent.errors import HostError
from host_agent.processes import Processes

MAX_LINE = 16 * 1024 * 1024
_SCRIPT = ("bash", f"{AGENT_FILES}/agent_run.sh")
_GONE = 3


class RunLostError(HostError):
    """Trying again will not help."""


class Runs:
    def __init__(self, processes: Processes) -> None:
        self._processes = processes

    async def _act(self, action: str, run: str, *arguments: str, stdin: bytes = b"", cwd: str = "/") -> str:
        result = await self._processes.capture(*_SCRIPT, action, run, *arguments, stdin=stdin, cwd=cwd)
        if result.code == _GONE:
            raise RunLostError("Its files in the sandbox were deleted.")
        if result.code:
            raise HostError(result.stderr.decode(errors="replace").strip()[-1000:] or f"`{action}` failed.")
        return result.stdout.decode(errors="replace")

    async def start(self, run: str, argv: list[str]) -> None:
        await self._act("start", run, *argv, cwd=WORKSPACE)

    async def send(self, run: str, number: int, message: str) -> None:
        data = message.encode()
        await self._act("send", run, str(number), str(len(data)), stdin=data)

    async def end(self, run: str) -> None:
        await self._act("end", run)

    async def last_words(self, run: str) -> tuple[str, str]:
        """Its exit status, which is empty if the sandbox stopped under it, and the end of its stderr."""
        status, _, errors = (await self._act("last-words", run)).partition("\n")
        return status[:3], errors.strip()

    async def remove(self, run: str) -> None:
        await self._act("remove", run)

    async def follow(self, run: str, offset: int) -> AsyncGenerator[tuple[list[bytes], int]]:
        """Whole lines of its output, with the offset after them, until it has ended."""
        command = Exec(argv=[*_SCRIPT, "follow", run, str(offset)], cwd="/", login=False)
        pending = bytearray()
        async with (
            self._processes.spawn(command) as process,
            contextlib.aclosing(process.output(process.stdout)) as chunks,
        ):
            async for chunk in chunks:
                pending += chunk
                if b"\n" in chunk:
                    *lines, rest = bytes(pending).split(b"\n")
                elif len(pending) > MAX_LINE:
                    lines, rest = [], b""  # what remains of that line is no message either
                else:
                    continue
                offset += len(pending) - len(rest)
                pending = bytearray(rest)
                yield lines, offset
            if await process.exit_code:
                raise HostError("Its output could not be read.")
