"""The tool that runs a command in a sandbox."""

import signal
import threading
from collections.abc import Callable

from pydantic import Field

from sandcastle.api.sandbox import Command
from sandcastle.base.errors import UnreachableError
from sandcastle.mcp.call import Call
from sandcastle.mcp.tools.base import MAX_INPUT, Result, SandboxName, Seconds, Tool

_GRACE_SECONDS = 5


class Ran(Result):
    exit_code: int | None = Field(description="Null if it ran out of time.")
    stdout: str
    stderr: str


class Exec(Tool):
    """Run a bash command in a running sandbox, in its clone at /workspace, and wait for it to end."""

    effect = "destroys"
    reaches_out = True
    sandbox: SandboxName
    command: str = Field(min_length=1, max_length=20_000, pattern=r"^[^\x00]*$")
    stdin: str = Field("", max_length=MAX_INPUT)
    timeout_seconds: Seconds = 600

    def run(self, call: Call) -> Ran:
        streams = call.streams
        with call.sandbox(self.sandbox).spawn(["bash", "-c", self.command]) as command:
            killer = _Killer(command, self.timeout_seconds)
            with call.cancelled_by(killer.kill):
                command.feed(self.stdin.encode())
                try:
                    for stream, data in command:
                        streams[stream].write(data)
                        call.preview(data)
                except UnreachableError:
                    if not killer.has_killed:
                        raise
        if killer.has_killed:
            call.note(f"It was killed after {self.timeout_seconds} s.")
        exit_code = None if killer.has_killed else command.exit_code
        return Ran(exit_code=exit_code, stdout=streams["stdout"].text(), stderr=streams["stderr"].text())


class _Killer:
    """Hanging up is not enough, since a command can ignore that."""

    def __init__(self, command: Command, seconds: float) -> None:
        self._command = command
        self.has_killed = False
        _after(seconds, self.kill)

    def kill(self) -> None:
        if self._command.exit_code is None:
            self.has_killed = True
            _after(_GRACE_SECONDS, self._command.__exit__)  # a sandbox may never say that it ended
            self._command.send_signal(signal.SIGKILL)


def _after(seconds: float, action: Callable[[], None]) -> None:
    timer = threading.Timer(seconds, action)
    timer.daemon = True
    timer.start()
