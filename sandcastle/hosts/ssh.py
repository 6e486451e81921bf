import socket
from collections.abc import Iterator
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

    def target(self) -> SshTarget:
        return parse_ssh_address(self.record.placement.on)

    def output(self, argv: list[str], stdin: bytes = b"", failure: str = "") -> Iterator[bytes]:
        command = daemon.run(self.target(), argv)
        command.feed(stdin)
        return checked_output(command, failure)

    def dial(self, address: str, port: int) -> socket.socket:
        return daemon.dial(self.target(), address, port)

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
