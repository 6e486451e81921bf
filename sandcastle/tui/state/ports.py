"""The addresses at which the laptop reaches a sandbox's servers and editors."""

from typing import Literal

from sandcastle.base.reporter import Reporter
from sandcastle.client.control import Control
from sandcastle.ports.urls import open_in_browser
from sandcastle.tui.state.link import Link
from sandcastle.tui.state.poll import Poll

type Way = Literal["web", "ssh", "tunnel"]


class Ports(Poll[dict[int, str]]):
    def __init__(self, link: Link) -> None:
        super().__init__(link)
        self.editors: dict[Way, str] = {}
        """The address of each that has been opened from here."""

    def read(self, control: Control) -> dict[int, str]:
        from sandcastle.ports.urls import served_urls

        return served_urls(self._link.record, control, Reporter())

    def open_editor(self, way: Way, reporter: Reporter) -> str:
        """As `sc code` does. Returns its address."""
        from sandcastle.editors import desktop, ssh, tunnel, web

        record = self._link.record
        if way == "web":
            address = web.start(record, reporter)
            opened = open_in_browser(address)
        elif way == "ssh":
            address = ssh.set_up(record, reporter)
            opened = desktop.open_remote(f"ssh-remote+{address}")
        else:
            name = tunnel.start(record, reporter, accept_licence=False)
            address = f"https://vscode.dev/tunnel/{name}/workspace"
            opened = desktop.open_remote(f"tunnel+{name}") or open_in_browser(address)
        if not opened:
            reporter.note("Nothing here could open it. In Ports, c copies its address.")
        return address
