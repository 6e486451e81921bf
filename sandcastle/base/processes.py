"""Starts sandcastle's own modules as processes on this machine."""

import contextlib
import os
import resource
import subprocess
import sys
from collections.abc import Iterator

from host_agent.util.files import PACKAGE

type Process = subprocess.Popen[bytes]

_waiting: list[Process] = []

_WANTED = 10240  # the most that every version of macOS grants


def python_module(name: str) -> tuple[list[str], dict[str, str]]:
    """The command and environment that run one of our modules, and never one in the current folder."""
    return [sys.executable, "-P", "-m", name], os.environ | {"PYTHONPATH": str(PACKAGE.parent)}


def _spawn(arguments: list[str]) -> Process:
    command, environment = python_module("host_agent")
    pipe = subprocess.PIPE
    return subprocess.Popen([*command, *arguments], stdin=pipe, stdout=pipe, stderr=pipe, env=environment)


@contextlib.contextmanager
def head_start() -> Iterator[None]:
    """The block's first `up` has done its imports by the time that it is wanted."""
    _waiting.append(_spawn(["up", "-"]))
    try:
        yield
    finally:
        while _waiting:
            with _waiting.pop() as unused:
                unused.kill()


def start_host_agent(arguments: list[str]) -> tuple[Process, bytes]:
    """Also returns what its input must begin with."""
    if arguments[0] == "up" and _waiting:
        return _waiting.pop(), f"{arguments[1]}\n".encode()
    return _spawn(arguments), b""


def allow_many_open_files() -> None:
    """For a process that carries connections. macOS starts it with 256, and each takes up to three."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with contextlib.suppress(ValueError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, _WANTED)), hard))
