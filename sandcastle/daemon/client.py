import os
import socket
import subprocess

from host_agent.api.files import locked
from host_agent.api.wire import Frame
from sandcastle.channel import Channel
from sandcastle.command import Command
from sandcastle.daemon.protocol import Lend, NoLinkError, Opened, Request, Route, SshTarget, socket_path
from sandcastle.errors import SandcastleError, UnreachableError
from sandcastle.hosts.own_processes import python_module
from sandcastle.locations import state_folder


def run(target: SshTarget, argv: list[str], *, connect: bool = True) -> Command:
    return Command(_request(Request(target=target, argv=argv, connect=connect)))


def dial(target: SshTarget, address: str, port: int, *, connect: bool = True) -> socket.socket:
    return _request(Request(target=target, dial=(address, port), connect=connect)).socket


def link(target: SshTarget, *, connect: bool = True) -> None:
    _request(Request(target=target, connect=connect)).close()


def unlink(target: SshTarget) -> None:
    _request(Request(target=target, hang_up=True)).close()


def route() -> None:
    _send(Route()).close()


def lend_aws(sandbox_id: str) -> None:
    _send(Lend(sandbox=sandbox_id, environment=dict(os.environ))).close()


def _request(request: Request) -> Channel:
    return _send(request.model_copy(update={"agent_socket": os.environ.get("SSH_AUTH_SOCK")}))


def _send(request: Request | Route | Lend) -> Channel:
    channel = Channel(_connect() or _start())
    channel.send(Frame.MESSAGE, request.model_dump_json().encode())
    opened = Opened.model_validate_json(channel.receive()[1])
    if opened.failure:
        channel.close()
        kind = NoLinkError if opened.no_link else SandcastleError if opened.lasting else UnreachableError
        raise kind(opened.failure)
    return channel


def _connect() -> socket.socket | None:
    connection = socket.socket(socket.AF_UNIX)
    if connection.connect_ex(str(socket_path())):
        connection.close()
        return None
    return connection


def _start() -> socket.socket:
    path = socket_path()
    with locked(path.with_suffix(".lock")):
        if connection := _connect():
            return connection
        # Bound here, so there is nothing to wait for: the first request queues until the daemon is up.
        with socket.socket(socket.AF_UNIX) as listener, (state_folder() / "daemon.log").open("w") as log:
            path.unlink(missing_ok=True)
            listener.bind(str(path))
            path.chmod(0o600)
            listener.listen(128)
            command, environment = python_module("sandcastle.daemon.server")
            daemon = subprocess.run(
                command, stdin=listener.fileno(), stdout=log, stderr=log, env=environment, cwd="/"
            )
            connection = None if daemon.returncode else _connect()
    if not connection:
        raise SandcastleError(f"sandcastle's daemon did not start. See {state_folder() / 'daemon.log'}")
    return connection
