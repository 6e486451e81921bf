"""The server's side of a worker."""

import asyncio
import contextlib
import itertools
import socket
import subprocess
import sys
import threading
from collections.abc import Awaitable, Callable

from pydantic import TypeAdapter

from sandcastle.hosts.local import python_module
from sandcastle.mcp_server.messages import Ending, Failed, Job, Progress

_MESSAGE: TypeAdapter[Progress | Ending] = TypeAdapter(Progress | Ending)
_MAX_LINE = 16 * 1024 * 1024
_QUIET_SECONDS = 15
# The caller can write hooks: `core.hooksPath` is often a folder of the working tree.
_GIT_SETTINGS = {"core.hooksPath": "/dev/null", "core.fsmonitor": "false"}


def _start_worker(job: Job, link: socket.socket) -> None:
    command, environment = python_module("sandcastle.mcp_server.worker")
    numbers = itertools.count(int(environment.get("GIT_CONFIG_COUNT") or 0))
    for (key, value), number in zip(_GIT_SETTINGS.items(), numbers, strict=False):
        environment[f"GIT_CONFIG_KEY_{number}"], environment[f"GIT_CONFIG_VALUE_{number}"] = key, value
        environment["GIT_CONFIG_COUNT"] = str(number + 1)
    # Not asyncio's, which would kill it in mid-cleanup. Its own session also keeps git off the terminal.
    worker = subprocess.Popen(
        command,
        stdin=link.fileno(),
        stdout=sys.stderr,
        cwd=job.project.folder,
        env=environment,
        start_new_session=True,
    )
    threading.Thread(target=worker.wait, daemon=True).start()


async def delegate(job: Job, report: Callable[[str], Awaitable[None]]) -> Ending:
    """Cancelling this cancels the call."""
    near, far = socket.socketpair()
    with far:
        reader, writer = await asyncio.open_unix_connection(sock=near, limit=_MAX_LINE)
        try:
            _start_worker(job, far)
            far.close()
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


async def _next_line(reader: asyncio.StreamReader, report: Callable[[str], Awaitable[None]]) -> bytes:
    while True:
        with contextlib.suppress(TimeoutError):
            return await asyncio.wait_for(reader.readline(), _QUIET_SECONDS)
        await report("Still working")  # some clients give up on a call that is silent
