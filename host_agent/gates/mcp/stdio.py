"""Keeps one stdio server's process. If it ends, the next message starts it again."""

import asyncio
import contextlib
import hashlib
import json
from collections.abc import AsyncIterator

from host_agent.api.launch import WORKSPACE
from host_agent.api.mcp import STDIO_DOMAIN, Program
from host_agent.api.sandbox import Exec
from host_agent.gates.mcp.server_sandbox import ServerSandbox
from host_agent.gates.mcp.stdio_link import StdioLink
from host_agent.guest.processes import Process, Processes
from host_agent.policy.decision import Decision
from host_agent.util.errors import HostError
from host_agent.util.files import write_atomically

START_SECONDS = 900
_STDERR_BYTES = 700


class StdioServer:
    def __init__(self, name: str, program: Program, sandbox: ServerSandbox) -> None:
        self._name = name
        self._program = program
        self._sandbox = sandbox
        self._stderr = b""
        self._stopped = False
        self._start()

    def _start(self) -> None:
        self._ready: asyncio.Future[StdioLink | str] = asyncio.get_running_loop().create_future()
        self._task = asyncio.create_task(self._run_and_report())

    async def link(self) -> StdioLink:
        if self._ready.done() and isinstance(last := self._ready.result(), StdioLink) and last.ended:
            await asyncio.wait([self._task])  # its stderr is still being read
        if self._stopped:  # started again, it would run on under rules that nothing updates
            raise HostError("It was stopped.")
        if self._task.done():
            self._start()
        if isinstance(found := await asyncio.shield(self._ready), str):
            raise HostError(found)
        return found

    async def end(self) -> None:
        self._stopped = True
        self._task.cancel()
        await asyncio.wait([self._task])
        if not self._ready.done():
            self._ready.set_result("It was stopped.")

    async def _run_and_report(self) -> None:
        self._stderr, cause = b"", "It ended."
        try:
            await self._run()
        except TimeoutError:
            cause = f"It was not ready within {START_SECONDS} s."
        except (HostError, OSError) as error:
            cause = str(error)
        # What it printed is for the user. It may mention files that the agent must not see.
        stderr = self._stderr.decode(errors="replace").strip()
        reason = f"the MCP server {self._name} is not running. {cause}"
        if stderr:
            reason += f" It said: {stderr}"
        self._sandbox.log.note("connection", STDIO_DOMAIN, Decision("deny", reason))
        if not self._ready.done():
            self._ready.set_result("It could not start. The user can see why with `sc log`.")

    async def _run(self) -> None:
        deadline = asyncio.get_running_loop().time() + START_SECONDS
        async with asyncio.timeout_at(deadline):
            processes = await self._sandbox.processes()
            await self._set_up(processes)
        async with self._spawned(processes, self._program.command) as process:
            link = StdioLink(process)
            serving = asyncio.create_task(link.serve())
            try:
                async with asyncio.timeout_at(deadline):
                    await link.initialize()
                self._ready.set_result(link)
                await serving
            finally:
                serving.cancel()
                await asyncio.gather(serving, return_exceptions=True)

    async def _set_up(self, processes: Processes) -> None:
        """Copies the server's files in, and runs its `setup` if that or the files have changed."""
        program, mark = self._program, self._sandbox.layout.root / "set-up.json"
        for name, text in program.files.items():
            copy = ("install", "-D", "-m", "755", "/dev/stdin", f"{WORKSPACE}/{name}")
            if (await processes.capture(*copy, stdin=text.encode())).code:
                raise HostError(f"{name} could not be copied in.")
        digest = hashlib.sha256(json.dumps([program.setup, program.files]).encode()).hexdigest()
        done = json.dumps({"format": 1, "sha256": digest})
        if program.setup and not (mark.exists() and mark.read_text() == done):
            mark.unlink(missing_ok=True)  # one that fails may have undone the last
            script = ["bash", "-ec", f"exec >&2\n{program.setup}"]
            async with self._spawned(processes, script) as process:
                process.close_stdin()
                if code := await asyncio.shield(process.exit_code):
                    raise HostError(f"Its `setup` failed with exit code {code}.")
            write_atomically(mark, done)
            self._stderr = b""

    @contextlib.asynccontextmanager
    async def _spawned(self, processes: Processes, argv: list[str]) -> AsyncIterator[Process]:
        async def listen() -> None:
            async with contextlib.aclosing(process.output(process.stderr)) as chunks:
                async for chunk in chunks:
                    self._stderr = (self._stderr + chunk)[-_STDERR_BYTES:]

        async with processes.spawn(Exec(argv=argv)) as process:
            listening = asyncio.create_task(listen())
            try:
                yield process
            finally:
                await asyncio.wait([listening], timeout=0.5)
                listening.cancel()
                await asyncio.wait([listening])
