"""The sandbox's servers and editors, each opened on a key."""

from functools import partial

from textual.app import ComposeResult
from textual.binding import Binding
from textual.content import Content

from sandcastle.ports.urls import open_in_browser
from sandcastle.tui.drawing.lines import one_line, plain
from sandcastle.tui.state.ports import Way
from sandcastle.tui.views.base import Line, Rows, View
from sandcastle.tui.views.dialogs import Choose

_EDITORS: dict[Way, str] = {
    "web": "VS Code in the browser",
    "ssh": "VS Code over SSH",
    "tunnel": "VS Code through a tunnel",
}
_TRUST = "A desktop editor trusts its remote end, so a hostile sandbox could run code on this machine."


class PortsView(View):
    BINDINGS = [Binding("o", "open", "Open"), Binding("c", "copy", "Copy address")]

    def compose(self) -> ComposeResult:
        self._heading, self._rows = Line("heading"), Rows()
        yield from (self._heading, self._rows)

    def enter(self) -> None:
        self._rows.focus()

    def redraw(self) -> None:
        ports, running = self.box.ports, self.box.running
        ports.refresh()
        urls = (ports.value or {}) if running else {}
        remark = "" if urls else "  a server appears here as soon as it listens"
        error = f"\n{plain(ports.error)}" if ports.error and running else ""
        self._heading.say(("Servers and editors", "bold"), (remark, "$muted"), (error, "$error"))
        rows = [(url, _row(str(port), url)) for port, url in urls.items()]
        for way, title in _EDITORS.items():
            rows.append((way, _row("editor", ports.editors.get(way, "").partition("/?")[0], f"{title}  ")))
        had_server = self._rows.option_count > len(_EDITORS)
        self._rows.show(rows, None if had_server else next(iter(urls.values()), None))

    def action_open(self) -> None:
        def report(opened: bool) -> None:
            if not opened:
                self.notify("No browser was found. Press c to copy the address, or set BROWSER.")

        key = self._rows.key
        if way := next((each for each in _EDITORS if each == key), None):
            self._open_editor(way)
        elif key:
            self.box.link.background.run(lambda: open_in_browser(key), report)

    on_option_list_option_selected = action_open

    def _open_editor(self, way: Way) -> None:
        ports = self.box.ports
        begin = partial(
            self.jobs.begin,
            f"Opening {_EDITORS[way]}",
            partial(ports.open_editor, way),
            partial(ports.editors.__setitem__, way),
        )
        if way == "ssh":  # a tunnel gives this warning itself, with its licence
            self.app.push_screen(Choose(f"Open {_EDITORS[way]}?", {"Open it": begin}, _TRUST))
        else:
            begin()

    def action_copy(self) -> None:
        key = self._rows.key
        editors = {str(way): self.box.ports.editors.get(way) for way in _EDITORS}
        if address := editors.get(key or "", key):
            self.app.copy_to_clipboard(address)
        self.notify("Copied." if address else "It has no address until it is opened.", timeout=3)


def _row(label: str, address: str, title: str = "") -> Content:
    return Content.assemble((f"{label:>6}  ", "$muted"), title, (one_line(address), "$secondary"))
