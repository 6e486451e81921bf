import socket
from collections.abc import Callable, Iterator
from urllib.parse import urlsplit

from sandcastle.command import CommandFailedError, checked_output
from sandcastle.daemon import client as daemon
from sandcastle.daemon.protocol import SshTarget
from sandcastle.errors import SandcastleError
from sandcastle.hosts import installation
from sandcastle.hosts.base import Host
from sandcastle.reporter import Reporter


def parse_ssh_address(address: str) -> SshTarget:
    try:
        url = urlsplit(address)
        if url.hostname and not url.password and url.path in ("", "/"):
            return SshTarget(host=url.hostname, port=url.port, user=url.username)
    except ValueError:
        pass
    raise SandcastleError("An SSH host is written ssh://USER@HOST or ssh://USER@HOST:PORT, with no password.")


class SshHost(Host):
    """It brings its own Python and runtime. sandcastle installs only the host agent, in the user's cache."""

    def over_link[T](self, request: Callable[[SshTarget, bool], T]) -> T:
        """Calls `request` with the target, and whether the daemon may connect to it."""
        return request(parse_ssh_address(self.record.placement.on), True)

    def output(self, argv: list[str], stdin: bytes = b"", failure: str = "") -> Iterator[bytes]:
        command = self.over_link(lambda target, connect: daemon.run(target, argv, connect=connect))
        command.feed(stdin)
        return checked_output(command, failure)

    def dial(self, address: str, port: int) -> socket.socket:
        return self.over_link(lambda target, connect: daemon.dial(target, address, port, connect=connect))

    def agent_output(self, arguments: list[str], stdin: bytes, reporter: Reporter) -> Iterator[bytes]:
        argv = installation.agent_command(arguments)
        try:
            yield from self.output(argv, stdin)
        except CommandFailedError as error:
            if error.exit_code != installation.NOT_INSTALLED:
                raise
            with reporter.step("Installing the host agent"):
                command, archive = installation.install_command()
                b"".join(
                    self.output(command, archive, f"The host agent could not be installed on {self.label}")
                )
            yield from self.output(argv, stdin)
