import os
import socket
import subprocess
import sys
from collections.abc import Iterator

from host_agent.api.shipped import PACKAGE
from sandcastle.command import CommandFailedError
from sandcastle.errors import SandcastleError, UnreachableError
from sandcastle.hosts.base import Host
from sandcastle.reporter import Reporter


def python_module(name: str) -> tuple[list[str], dict[str, str]]:
    """The command and environment that run one of our modules, and never one in the current folder."""
    return [sys.executable, "-P", "-m", name], os.environ | {"PYTHONPATH": str(PACKAGE.parent)}


def run_host_agent(arguments: list[str], stdin: bytes) -> Iterator[bytes]:
    command, environment = python_module("host_agent")
    pipe = subprocess.PIPE
    with subprocess.Popen(
        [*command, *arguments], stdin=pipe, stdout=pipe, stderr=pipe, env=environment
    ) as agent:
        assert agent.stdin and agent.stdout and agent.stderr
        agent.stdin.write(stdin)
        agent.stdin.close()
        yield from agent.stdout
        errors = agent.stderr.read().decode(errors="replace").strip()
    if agent.returncode:
        raise CommandFailedError("", errors, agent.returncode)


class LocalHost(Host):
    def acquire(self, reporter: Reporter) -> None:
        if sys.platform != "linux":
            raise SandcastleError(
                "A sandbox needs a Linux host. Use one of:\n  sc start --on ec2\n  sc start --on ssh://USER@HOST"
            )

    def dial(self, address: str, port: int) -> socket.socket:
        try:
            connection = socket.create_connection((address, port))
        except OSError as error:
            raise UnreachableError(f"Nothing answers at {address}:{port}: {error.strerror}.") from None
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        return connection

    def agent_output(self, arguments: list[str], stdin: bytes, reporter: Reporter) -> Iterator[bytes]:
        return run_host_agent(arguments, stdin)
