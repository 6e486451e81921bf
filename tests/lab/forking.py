"""Runs `python -P -m MODULE` in a fork of a process that has done its imports, most of a short run's time.

`python -m tests.lab.forking ADDRESS MODULE ARGUMENTS...` does the same for a shell. It passes no signal on.

Other commands on a terminal, the installed ones, a real agent's MCP server and all that runs on lab machines
start a Python anew. With `LAB_FORK=0`, every command does.
"""

import contextlib
import inspect
import json
import os
import select
import socket
import struct
import subprocess
import sys
import traceback
from pathlib import Path

READ_AT_START = {"PYTHONPATH": str(Path(__file__).parents[2]), "LANG": "C.UTF-8"}
NUMBER = struct.Struct("i")
address = None
"""Of the process that forks. Tests have one, and benchmarks must not."""
leads_a_group = False
"""A fork would not be in this process's group, so a signal to the group would miss it."""


@contextlib.contextmanager
def serving(folder):
    """Yields the address of a new process that forks."""
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(path := f"{folder}/forking.sock")
        listener.listen(128)
        command = [sys.executable, "-P", "-m", "tests.lab.forking_server"]
        # In a session of its own, so that no fork prompts on the terminal of whoever runs the tests.
        server = subprocess.Popen(
            command, stdin=listener.fileno(), env=READ_AT_START, cwd="/", start_new_session=True
        )
    try:
        yield path
    finally:
        server.kill()
        server.wait()


def _can_fork(call):
    env = call["env"] or {}
    read_at_start = {name: env[name] for name in env if name.startswith(("PYTHON", "LANG", "LC_"))}
    is_ours = tuple(call["args"][:3]) == (sys.executable, "-P", "-m") and read_at_start == READ_AT_START
    is_plain = not (call["pass_fds"] or call["preexec_fn"])
    needs_our_group = leads_a_group and not call["start_new_session"]
    # asyncio learns the exit code only of its own child. An MCP client has no use for it.
    callers = {frame.f_globals.get("__name__") for frame, _ in traceback.walk_stack(inspect.currentframe())}
    needs_a_child = "asyncio.base_subprocess" in callers and tuple(call["args"][3:]) != ("sandcastle", "mcp")
    return address and is_ours and is_plain and not (needs_our_group or needs_a_child)


class Popen(subprocess.Popen):
    """Takes the place of `subprocess.Popen`."""

    _server = None
    _names = tuple(inspect.signature(subprocess.Popen._execute_child).parameters)[1:]

    def _execute_child(self, *given):
        if not _can_fork(call := dict(zip(self._names, given, strict=True))):
            super()._execute_child(*given)
            return
        ends = [call[name] for name in ("p2cread", "c2pwrite", "errwrite")]
        order = [call["args"][3:], call["cwd"] or Path.cwd(), dict(call["env"]), call["start_new_session"]]
        self._server = socket.socket(socket.AF_UNIX)
        self._server.connect(address)
        socket.send_fds(self._server, [b"\n"], [ours if end < 0 else end for ours, end in enumerate(ends)])
        self._server.sendall(json.dumps(order, default=str).encode() + b"\n")
        self._close_pipe_fds(*given[self._names.index("p2cread") :][:6])
        [self.pid] = NUMBER.unpack(self._server.recv(NUMBER.size))

    def poll(self):
        with contextlib.suppress(subprocess.TimeoutExpired):
            return self.wait(0) if self._server else super().poll()
        return None

    def wait(self, timeout=None):
        if not self._server:
            return super().wait(timeout)
        news = select.poll()
        news.register(self._server, select.POLLIN)
        if not news.poll(None if timeout is None else max(timeout, 0) * 1000):
            raise subprocess.TimeoutExpired(self.args, timeout)
        [self.returncode] = NUMBER.unpack(self._server.recv(NUMBER.size, socket.MSG_PEEK))
        return self.returncode

    def __del__(self):
        if self._server:
            self._server.close()
        super().__del__()


def shell_command(module):
    """The words that run a module from a shell: in a fork, unless forking is off."""
    if address:
        return [sys.executable, "-PS", "-m", __name__, address, module]
    return [sys.executable, "-P", "-m", module]


if __name__ == "__main__":
    address = sys.argv[1]
    sys.exit(Popen([sys.executable, "-P", "-m", *sys.argv[2:]], env=os.environ).wait())
