"""The process that `forking` forks. Its listening socket is its stdin."""

import contextlib
import functools
import gc
import importlib
import json
import multiprocessing
import os
import pkgutil
import runpy
import select
import signal
import socket
import subprocess
import sys
import tempfile
import time

import typer
from botocore.loaders import JSONFileLoader, Loader
from pydantic import BaseModel

import host_agent
import sandcastle
from sandcastle.cli.main import app
from tests.lab import forking

_LEFT_OUT = ("__main__", "tui", "worker", "inside", "conda_install")
_IMPORTED_AT_FIRST_USE = ("uvloop", "encodings.idna", "importlib.resources.readers")


def _build(model):
    for each in model.__subclasses__():
        if each.__module__.startswith((sandcastle.__name__, host_agent.__name__)):
            each.model_rebuild()
        _build(each)


def _import_all(package):
    for found in pkgutil.iter_modules(package.__path__):
        if found.name not in _LEFT_OUT and (package, found.name) != (sandcastle, "mcp"):
            module = importlib.import_module(f"{package.__name__}.{found.name}")
            if found.ispkg:
                _import_all(module)


@functools.cache
def _parse_aws_models():
    """Only where they are needed, since they make every later fork larger."""
    JSONFileLoader.load_file = staticmethod(functools.cache(JSONFileLoader().load_file))
    loader = Loader([Loader.BUILTIN_DATA_PATH], include_default_search_paths=False)
    loader.load_data("endpoints")
    for kind in ("service-2", "endpoint-rule-set-1", "paginators-1"):
        loader.load_service_model("ec2", kind)
    gc.freeze()


@functools.cache
def _import_mcp_server():
    """Only where it is needed, likewise."""
    _import_all(importlib.import_module("sandcastle.mcp"))
    _build(BaseModel)
    gc.freeze()


def _become(held, ends, argv, cwd, env, new_session):
    if new_session:
        os.setsid()
        forking.leads_a_group = True
    signal.set_wakeup_fd(-1)
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    for each in held:
        each.close()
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


def _start(client, held):
    """The child closes all that is `held`."""
    ends = socket.recv_fds(client, 1, 3)[1]
    with client.makefile() as request:
        argv, cwd, env, new_session = json.loads(request.readline())
    if "AWS_CA_BUNDLE" in env:
        _parse_aws_models()
    if argv[:2] == ["sandcastle", "mcp"]:
        _import_mcp_server()
    given = ([client, *held], ends, argv, cwd, env, new_session)
    process = multiprocessing.get_context("fork").Process(target=_become, args=given)
    process.start()
    for end in ends:
        os.close(end)
    return process


def _serve(listener):
    """Tells each client the pid of its process, and then the exit code."""
    woken, waker = socket.socketpair()
    waker.setblocking(False)
    signal.set_wakeup_fd(waker.fileno())
    signal.signal(signal.SIGCHLD, lambda *_: None)
    tests, running = os.getppid(), {}
    while os.getppid() == tests:
        for ready in select.select([listener, woken], [], [], 5)[0]:
            if ready is woken:
                woken.recv(4096)
                continue
            client = listener.accept()[0]
            with contextlib.suppress(OSError, ValueError):  # the client was killed
                running[client] = _start(client, [listener, woken, waker, *running])
                client.sendall(forking.NUMBER.pack(running[client].pid))
        for client in [client for client, process in running.items() if process.exitcode is not None]:
            with client, contextlib.suppress(OSError):
                client.sendall(forking.NUMBER.pack(running.pop(client).exitcode))


def main():
    listener = socket.socket(fileno=os.dup(0))
    forking.address = listener.getsockname()
    subprocess.Popen = forking.Popen
    _import_all(sandcastle)
    _import_all(host_agent)
    for name in _IMPORTED_AT_FIRST_USE:
        importlib.import_module(name)
    typer.main.get_command(app)  # which imports the rest of typer
    _build(BaseModel)
    gc.freeze()
    _serve(listener)


if __name__ == "__main__":
    main()
