"""A sandbox's terminal tabs."""

import itertools
from collections.abc import Callable

from sandcastle.agents import terminals
from sandcastle.client.control import Control
from sandcastle.tui.state.link import Link
from sandcastle.tui.state.terminal import Terminal

MAX_TABS = 9
_FIRST = "shell"
_LIST_SESSIONS = """
for socket in /tmp/tmux-"$(id -u)"/sandcastle-*; do
    ! tmux -S "$socket" has-session 2>/dev/null || echo "${socket##*/sandcastle-}"
done | head -c 1000
"""


class Terminals:
    def __init__(self, link: Link, bell: Callable[[Terminal], None]) -> None:
        self._link, self._bell = link, bell
        self.tabs = {_FIRST: Terminal(link, _FIRST, bell)}
        self.current = self.tabs[_FIRST]
        self._searched = False

    def tidy(self) -> None:
        """Adds the sessions that were there before the TUI, and drops tabs whose program has finished."""
        if not self._searched and (control := self._link.control):
            self._searched = True
            self._link.background.run(lambda: _sessions(control), self._add_all)
        for tab in list(self.tabs.values()):
            if tab.ended == "" and len(self.tabs) > 1:
                del self.tabs[tab.name]
        self.current = self.tabs.get(self.current.name) or next(reversed(self.tabs.values()))

    def _add_all(self, names: list[str]) -> None:
        for name in names:
            if name not in self.tabs and len(self.tabs) < MAX_TABS:
                self.tabs[name] = Terminal(self._link, name, self._bell)

    def open(self, name: str | None = None) -> None:
        """With no name, another shell."""
        numbered = (f"{_FIRST}-{number}" for number in itertools.count(2))
        name = name or next(each for each in numbered if each not in self.tabs)
        if name not in self.tabs and len(self.tabs) >= MAX_TABS:
            self._link.background.complain(f"{MAX_TABS} terminals are open. Leave one with `exit` first.")
            return
        if name not in self.tabs or self.tabs[name].ended is not None:
            self.tabs[name] = Terminal(self._link, name, self._bell)
        self.current = self.tabs[name]
        self._link.background.changed()

    def next(self) -> None:
        names = list(self.tabs)
        self.current = self.tabs[names[(names.index(self.current.name) + 1) % len(names)]]
        self._link.background.changed()

    def close(self) -> None:
        for tab in self.tabs.values():
            tab.close()


def _sessions(control: Control) -> list[str]:
    said = control.run("sh", "-c", _LIST_SESSIONS)[:1000].decode(errors="replace")
    return list(filter(terminals.NAME.fullmatch, said.split("\n")))
