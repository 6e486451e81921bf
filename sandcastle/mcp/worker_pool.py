"""Starts a worker process for each call, and relays its progress and result to the server."""

import asyncio
import contextlib
import socket
import subprocess
import sys
import threading
from collections.abc import Awaitable, Callable

from pydantic import TypeAdapter

from sandcastle.base.processes import python_module
from sandcastle.mcp.call import Ending, Failed, Job, Progress

_MESSAGE: TypeAdapter[Progress | Ending] = TypeAdapter(Progress | Ending)
_MAX_LINE = 16 * 1024 * 1024
_QUIET_SECONDS = 15
# The caller can write hooks: `core.hooksPath` is often a folder of the working tree.
_GIT_SETTINGS = {"core.hooksPath": "/dev/null", "core.fsmonitor": "false"}


class WorkerPool:
    """Each worker is forked from one parent, which saves a second of imports at every call."""

    def __init__(self) -> None:
        self._parent: subprocess.Popen[bytes] | None = None
        self._lock = threading.Lock()

    async def run(self, job: Job, report: Callable[[str], Awaitable[None]]) -> Ending:
        """Cancelling this cancels the call."""
        near, far = socket.socketpair()
        reader, writer = await asyncio.open_unix_connection(sock=near, limit=_MAX_LINE)
        try:
            await asyncio.to_thread(self._fork, far)
            writer.write(job.model_dump_json().encode() + b"\n")
            while line := await _next_line(reader, report):
                message = _MESSAGE.validate_json(line)
                if not isinstance(message, Progress):
                    return message
                await report(message.progress)
        except OSError as error:
            return Failed(error=f"sandcastle could not run the call: {error}")
        finally:
            writer.transport.abort()
        return Failed(error="sandcastle failed unexpectedly. The client's log of this server has the cause.")

    def _fork(self, connection: socket.socket) -> None:
        with self._lock, connection:
            if not self._parent or self._parent.poll() is not None:
                self._requests, far = socket.socketpair()
                with far:
                    self._parent = _start_parent(far)
            socket.send_fds(self._requests, [b"."], [connection.fileno()])
            self._requests.recv(1)  # macOS can lose a socket that is closed on its way


def _start_parent(requests: socket.socket) -> subprocess.Popen[bytes]:
    command, environment = python_module("sandcastle.mcp.worker")
    first = int(environment.get("GIT_CONFIG_COUNT") or 0)
    for number, (key, value) in enumerate(_GIT_SETTINGS.items(), first):
        environment[f"GIT_CONFIG_KEY_{number}"], environment[f"GIT_CONFIG_VALUE_{number}"] = key, value
        environment["GIT_CONFIG_COUNT"] = str(number + 1)
    return subprocess.Popen(
        command, stdin=requests.fileno(), stdout=sys.stderr, env=environment, start_new_session=True
    )


async def _next_line(reader: asyncio.StreamReader, report: Callable[[str], Awaitable[None]]) -> bytes:
    while True:
        with contextlib.suppress(TimeoutError):
            return await asyncio.wait_for(reader.readline(), _QUIET_SECONDS)
        await report("Still working")  # some clients give up on a call that is silent
