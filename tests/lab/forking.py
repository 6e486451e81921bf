"""Runs `python -m MODULE` in a fork of a process that has done its imports, which are most of a short run.

So run `sc`'s short commands, and the host agents that they start on this machine. Commands on a terminal
or in the background, the docs', the installed ones and all that runs on lab machines start a Python anew.
"""

import contextlib
import json
import os
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from sandcastle.hosts import own_processes

READ_AT_START = {"PYTHONPATH": str(Path(__file__).parents[2]), "LANG": "C.UTF-8"}
address = None
"""Of the process that forks. Tests have one, and benchmarks must not."""


@contextlib.contextmanager
def serving(folder):
    """Yields the address of a new process that forks."""
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(path := f"{folder}/forking.sock")
        listener.listen(128)
        command = [sys.executable, "-P", "-m", "tests.lab.forking_server"]
        server = subprocess.Popen(command, stdin=listener.fileno(), env=READ_AT_START, cwd="/")
    try:
        yield path
    finally:
        server.kill()
        server.wait()


def can_run(argv, env):
    read_at_start = {name: env[name] for name in env if name.startswith(("PYTHON", "LANG", "LC_"))}
    return address and tuple(argv[:3]) == (sys.executable, "-P", "-m") and read_at_start == READ_AT_START


class Forked:
    """As a `Popen` with three pipes."""

    def __init__(self, argv, cwd, env, mode="b"):
        (their_in, our_in), (our_out, their_out), (our_err, their_err) = os.pipe(), os.pipe(), os.pipe()
        self.stdin = os.fdopen(our_in, f"w{mode}")
        self.stdout, self.stderr = os.fdopen(our_out, f"r{mode}"), os.fdopen(our_err, f"r{mode}")
        self.returncode = None
        with socket.socket(socket.AF_UNIX) as server:
            server.connect(address)
            socket.send_fds(server, [b"\n"], theirs := [their_in, their_out, their_err])
            for end in theirs:
                os.close(end)
            server.sendall(json.dumps([argv[3:], cwd, dict(env)], default=str).encode() + b"\n")
            self._news = server.makefile()
        self.pid = int(self._news.readline())

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for pipe in (self.stdout, self.stderr, self.stdin):
            pipe.close()
        self.wait()

    def wait(self):
        if self.returncode is None:
            with self._news:
                self.returncode = int(self._news.readline())
        return self.returncode

    def kill(self):
        if self.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                os.kill(self.pid, signal.SIGKILL)


def _feed(pipe, stdin):
    with contextlib.suppress(BrokenPipeError), pipe:
        pipe.write(stdin)


def run(argv, *, stdin, cwd, env):
    """As `subprocess.run` would. Text in and out, unless `stdin` is bytes."""
    process = Forked(argv, cwd, env, "" if isinstance(stdin, str) else "b")
    pool = ThreadPoolExecutor(2)
    try:
        pool.submit(_feed, process.stdin, stdin)
        errors = pool.submit(process.stderr.read)
        printed = process.stdout.read(), errors.result()
        process.wait()
    finally:
        process.kill()  # after a time-out
        pool.shutdown(wait=False)
    with process.stdout, process.stderr:
        return subprocess.CompletedProcess(argv, process.returncode, *printed)


def fork_host_agents():
    start_anew = own_processes._spawn

    def spawn(arguments):
        command, env = own_processes.python_module("host_agent")
        if can_run(command, env):
            return Forked([*command, *arguments], Path.cwd(), env)
        return start_anew(arguments)

    own_processes._spawn = spawn
