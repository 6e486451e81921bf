"""The sandbox's servers, each at its address on the laptop."""

from textual.app import ComposeResult
from textual.binding import Binding
from textual.content import Content

from sandcastle.ports.browser import open_in_browser
from sandcastle.tui.drawing.lines import plain
from sandcastle.tui.views.base import Line, Rows, View


class PortsView(View):
    BINDINGS = [Binding("o", "open", "Open"), Binding("c", "copy", "Copy URL")]

    def compose(self) -> ComposeResult:
        self._heading, self._servers = Line("heading"), Rows()
        yield from (self._heading, self._servers)

    def enter(self) -> None:
        self._servers.focus()

    def redraw(self) -> None:
        ports, running = self.box.ports, self.box.running
        ports.refresh()
        urls = (ports.value or {}) if running else {}
        remark = "" if urls else "  none yet: one appears here as soon as it listens"
        error = f"\n{plain(ports.error)}" if ports.error and running else ""
        self._heading.say(("Servers", "bold"), (remark, "$muted"), (error, "$error"))
        self._servers.show(
            [(url, Content.assemble(f"{port:>5}  ", (url, "$secondary"))) for port, url in urls.items()]
        )

    def action_open(self) -> None:
        def report(opened: bool) -> None:
            if not opened:
                self.notify("No browser was found. Press c to copy the address, or set BROWSER.")

        if url := self._servers.key:
            self.box.link.background.run(lambda: open_in_browser(url), report)

    on_option_list_option_selected = action_open

    def action_copy(self) -> None:
        if url := self._servers.key:
            self.app.copy_to_clipboard(url)
            self.notify("Copied.", timeout=2)
