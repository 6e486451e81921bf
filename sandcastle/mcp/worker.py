"""Forks for each socket that the server sends to its stdin. The child runs one call, in a session of its own.

When its socket closes, the call is cancelled. So it also ends, and cleans up, if the server is killed.
"""

import contextlib
import gc
import os
import signal
import socket
import threading
from typing import Any

from pydantic import BaseModel

from sandcastle.base.errors import SandcastleError
from sandcastle.base.text import inert
from sandcastle.mcp import tool_policy
from sandcastle.mcp.call import Call, UnconfirmedError
from sandcastle.mcp.messages import Ending, Failed, Finished, Job
from sandcastle.mcp.tools import TOOLS


def perform(job: Job, call: Call) -> Ending:
    try:
        tool = TOOLS[job.tool].given(job.arguments)
        os.chdir(job.project.folder)
        job.project.check_unchanged()
        # With the defaults filled in, so that leaving an argument out gets round no condition.
        tool_policy.admit(call, tool_policy.load_policy(TOOLS), job.tool, tool.model_dump(exclude_none=True))
        result = tool.run(call)
    except UnconfirmedError as unconfirmed:
        return unconfirmed.asking
    except (SandcastleError, OSError) as error:
        said = call.outputs.text("error.txt", "\n".join([*call.notes, str(error)]))
        printed = [
            f"Output ({name}):\n{text}" for name, each in call.streams.items() if (text := each.text())
        ]
        return Failed(error="\n".join([said, *printed]))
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


def _forked_for_a_call() -> socket.socket | None:
    """Returns in each child. In the parent, which must start no thread, only once the server has gone."""
    gc.freeze()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    with socket.socket(fileno=os.dup(0)) as orders, contextlib.suppress(ConnectionError):
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        while received := socket.recv_fds(orders, 1, 1)[1]:
            link = socket.socket(fileno=received[0])
            if not os.fork():
                os.setsid()
                signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                signal.signal(signal.SIGINT, signal.default_int_handler)  # the client may have had it ignored
                return link
            link.close()
            orders.sendall(b".")
    return None


def _answer(link: socket.socket) -> None:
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
        if link := _forked_for_a_call():
            _answer(link)
