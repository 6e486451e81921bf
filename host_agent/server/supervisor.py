"""Keeps the host agent running in the background for as long as its sandbox does."""

import contextlib
import logging
import os
import resource
import select
import signal
import socket
import time
from logging.handlers import RotatingFileHandler
from typing import IO, NoReturn

from host_agent.api.launch import Launch
from host_agent.gates.mcp.server_layout import kill_servers
from host_agent.lease.resource_guard import ResourceGuard
from host_agent.runtimes.base import Runtime
from host_agent.store import lease
from host_agent.store.layout import Layout
from host_agent.util.errors import HostError
from host_agent.util.pidfile import TrackedProcess, open_process

_READY = b"ready"
_RESTART_DELAYS = (0.5, 0.5, 1, 1, 2, 2, 4, 8, 8, 8)
"""The delay after each consecutive crash. After one more the sandbox stops: nothing enforces its lease."""
_STABLE_SECONDS = 20
_DIAGNOSTICS_BYTES = 2**20


def supervisor_of(layout: Layout) -> TrackedProcess:
    return TrackedProcess(layout.volatile / "supervisor.pid")


def agent_of(layout: Layout) -> TrackedProcess:
    return TrackedProcess(layout.volatile / "agent.pid")


def stopper_of(layout: Layout) -> TrackedProcess:
    """Once a stop has begun, the process whose exit completes it."""
    return TrackedProcess(layout.volatile / "stopper.pid")


def start_in_background(
    layout: Layout, launch: Launch, runtime: Runtime, listener: socket.socket, lock: IO[str]
) -> None:
    """Returns once the host agent answers calls."""
    guard = ResourceGuard(layout, launch, runtime)
    guard.check()  # on a host that is already low, takes its baseline before anything runs
    status_reader, status_writer = os.pipe()
    if not os.fork():
        try:
            os.close(status_reader)
            lock.close()  # or it would stay held if our parent were killed
            _detach(layout)
            _supervise(layout, launch, runtime, guard, listener, status_writer)
        finally:
            os._exit(0)
    os.close(status_writer)
    outcome = os.read(status_reader, 4096)
    if outcome != _READY:
        raise HostError(
            outcome.decode(errors="replace") or f"The host agent failed. See {layout.diagnostics}"
        )


def _detach(layout: Layout) -> None:
    os.setsid()
    os.chdir("/")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    diagnostics = os.open(layout.diagnostics, os.O_WRONLY | os.O_CREAT | os.O_TRUNC | os.O_APPEND, 0o600)
    os.dup2(diagnostics, 1)
    os.dup2(diagnostics, 2)
    bounded = RotatingFileHandler(layout.diagnostics, maxBytes=_DIAGNOSTICS_BYTES, backupCount=1, delay=True)
    logging.basicConfig(format="%(asctime)s %(message)s", handlers=[bounded])
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most_files, 65536), most_files))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # a core file would put the secrets on disk


def _supervise(
    layout: Layout,
    launch: Launch,
    runtime: Runtime,
    guard: ResourceGuard,
    listener: socket.socket,
    status_writer: int,
) -> None:
    """The listener stays open here, so a call made during a restart waits and is not refused."""
    supervisor_of(layout).track(os.getpid())
    first: int | None = status_writer
    crashes = 0
    while True:
        began, agent = time.monotonic(), os.fork()
        if not agent:
            _run_agent(layout, launch, runtime, listener, first)
        if first is not None:
            os.close(first)
            first = None
        if not _guard_until_exit(guard, agent):
            break
        crashes = crashes + 1 if time.monotonic() - began < _STABLE_SECONDS else 1
        if crashes > len(_RESTART_DELAYS):
            break
        restart_at = time.monotonic() + _RESTART_DELAYS[crashes - 1]
        while (left := restart_at - time.monotonic()) > 0:
            time.sleep(min(left, guard.check()))
        with contextlib.suppress(HostError):
            if not runtime.running():
                break
    listener.close()
    layout.forget_secrets()
    runtime.kill()
    kill_servers(layout, launch)
    lease.end_run(layout)


def _guard_until_exit(guard: ResourceGuard, agent: int) -> int:
    """Returns the host agent's exit status."""
    guard.agent_pid = agent
    with open_process(agent) as handle:
        while not select.select([handle], [], [], guard.check())[0]:
            pass
    guard.agent_pid = None
    return os.waitpid(agent, 0)[1]


def _run_agent(
    layout: Layout, launch: Launch, runtime: Runtime, listener: socket.socket, status_writer: int | None
) -> NoReturn:
    def report(outcome: bytes) -> None:
        nonlocal status_writer
        if status_writer is not None:
            with contextlib.suppress(BrokenPipeError):
                os.write(status_writer, outcome)
            os.close(status_writer)
            status_writer = None

    def stopping() -> None:
        stopper_of(layout).track(supervisor_of(layout).pid() or os.getpid())

    status = 1
    try:
        # Imported after the fork: `state` and `down` load this module too, and need none of the gateway.
        # Never preload these on a thread, which can leave OpenSSL locked in the child.
        import uvloop

        from host_agent.server.service import Service

        agent_of(layout).track(os.getpid())
        stopper_of(layout).forget()
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        # Not `uvloop.run`, which would wait for connections that the sandbox may never close.
        uvloop.new_event_loop().run_until_complete(
            Service(layout, launch, runtime).run(listener, lambda: report(_READY), stopping)
        )
        status = 0
    except Exception as error:
        logging.exception("The host agent failed")
        status = 1 if status_writer is None else 0  # one that never started is not tried again
        report((str(error) if isinstance(error, HostError) else f"The host agent failed: {error!r}").encode())
    finally:
        os._exit(status)
