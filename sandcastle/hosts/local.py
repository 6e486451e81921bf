import contextlib
import socket
import sys
from collections.abc import Iterator

from sandcastle.base.errors import SandcastleError, UnreachableError
from sandcastle.base.processes import start_host_agent
from sandcastle.base.reporter import Reporter
from sandcastle.client.command import CommandFailedError
from sandcastle.client.host import Host


def run_host_agent(arguments: list[str], stdin: bytes) -> Iterator[bytes]:
    agent, opening = start_host_agent(arguments)
    with agent:
        assert agent.stdin and agent.stdout and agent.stderr
        with contextlib.suppress(BrokenPipeError), agent.stdin:  # if it has failed, it says why below
            agent.stdin.write(opening + stdin)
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
