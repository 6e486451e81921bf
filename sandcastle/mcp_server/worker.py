"""Runs one call, in a process and session of its own, with a socket to the server as its stdin.

When the socket closes, the call is cancelled. So it also ends, and cleans up, if the server is killed.
"""

import contextlib
import os
import signal
import socket
import threading
from typing import Any

from pydantic import BaseModel

from sandcastle.cli.printing import inert
from sandcastle.errors import SandcastleError
from sandcastle.mcp_server import governing
from sandcastle.mcp_server.call import Call, UnconfirmedError
from sandcastle.mcp_server.messages import Ending, Failed, Finished, Job
from sandcastle.mcp_server.tools import TOOLS


def perform(job: Job, call: Call) -> Ending:
    try:
        tool = TOOLS[job.tool].given(job.arguments)
        job.project.check_unchanged()
        # With the defaults filled in, so that leaving an argument out gets round no condition.
        governing.admit(call, governing.load_policy(TOOLS), job.tool, tool.model_dump(exclude_none=True))
        result = tool.run(call)
    except UnconfirmedError as unconfirmed:
        return unconfirmed.asking
    except (SandcastleError, OSError) as error:
        said = call.outputs.text("error.txt", "\n".join([*call.notes, str(error)]))
        output = call.step_output.text()
        return Failed(error=f"{said}\nOutput:\n{output}" if output else said)
    result.notes = call.outputs.text("notes.txt", "\n".join(call.notes))
    result.links = call.outputs.links
    return Finished(result=_as_text(result.model_dump()))


def _as_text(value: Any) -> Any:
    """File names and the like are the sandbox's word too."""
    if isinstance(value, dict):
        return {_as_text(key): _as_text(each) for key, each in value.items()}
    if isinstance(value, list):
        return [_as_text(each) for each in value]
    return inert(value) if isinstance(value, str) else value


def main() -> None:
    signal.signal(signal.SIGINT, signal.default_int_handler)  # the client may have had it ignored
    link = socket.socket(fileno=os.dup(0))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    incoming, sending = link.makefile("rb"), threading.Lock()
    if not (line := incoming.readline()).endswith(b"\n"):
        return

    def send(message: BaseModel) -> None:
        with sending, contextlib.suppress(OSError):
            link.sendall(message.model_dump_json().encode() + b"\n")

    def cancel_at_hangup() -> None:
        with contextlib.suppress(OSError):
            link.recv(1)
        if not over.is_set():
            call.cancel()

    job, over = Job.model_validate_json(line), threading.Event()
    call = Call(job, send)
    threading.Thread(target=cancel_at_hangup, daemon=True).start()
    ending = perform(job, call)
    over.set()
    send(ending)


if __name__ == "__main__":
    with contextlib.suppress(KeyboardInterrupt):
        main()
