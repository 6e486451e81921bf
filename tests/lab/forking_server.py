"""The process that `forking` forks. Its listening socket is its stdin."""

import gc
import importlib
import json
import multiprocessing
import os
import pkgutil
import runpy
import signal
import socket
import sys
import tempfile
import time

from pydantic import BaseModel

import host_agent.actions
import sandcastle
from host_agent.supervisor import import_agent
from tests.lab import forking

_LEFT_OUT = ("__main__", "tui", "mcp_server", "inside")


def _build(model):
    for each in model.__subclasses__():
        if each.__module__.startswith((sandcastle.__name__, host_agent.__name__)):
            each.model_rebuild()
        _build(each)


def _import_all(package):
    for found in pkgutil.iter_modules(package.__path__):
        if found.name not in _LEFT_OUT:
            module = importlib.import_module(f"{package.__name__}.{found.name}")
            if found.ispkg:
                _import_all(module)


def _become(client, ends, argv, cwd, env):
    client.close()
    for number, end in enumerate(ends):
        os.dup2(end, number)
        os.close(end)
    sys.stdin = os.fdopen(0, errors="surrogateescape", closefd=False)
    sys.stdout = os.fdopen(1, "w", errors="surrogateescape", closefd=False)
    sys.stderr = os.fdopen(2, "w", buffering=1, errors="backslashreplace", closefd=False)
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    time.tzset()
    sys.argv, tempfile.tempdir = argv, None
    runpy.run_module(argv[0], run_name="__main__")


def _attend(client):
    """Tells the client the pid of its process, and then the exit code."""
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    ends = socket.recv_fds(client, 1, 3)[1]
    with client.makefile() as request:
        given = (client, ends, *json.loads(request.readline()))
    process = multiprocessing.get_context("fork").Process(target=_become, args=given)
    process.start()
    for end in ends:
        os.close(end)
    client.sendall(b"%d\n" % process.pid)
    process.join()
    client.sendall(b"%d\n" % process.exitcode)


def main():
    listener, tests = socket.socket(fileno=os.dup(0)), os.getppid()
    forking.address = listener.getsockname()
    forking.fork_host_agents()
    _import_all(sandcastle)
    import_agent(offline=False)
    _build(BaseModel)
    gc.freeze()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    listener.settimeout(5)
    while os.getppid() == tests:
        try:
            client, _ = listener.accept()
        except TimeoutError:
            continue
        with client:
            if not os.fork():
                try:
                    listener.close()
                    _attend(client)
                finally:
                    os._exit(0)


if __name__ == "__main__":
    main()
