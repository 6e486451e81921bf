"""State that is polled while it is on the screen: a sandbox's changes and its ports."""

import abc
import re
import time
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from sandcastle.base.reporter import Reporter
from sandcastle.client.control import Control
from sandcastle.ports.urls import open_in_browser
from sandcastle.tui.state.connection import Connection
from sandcastle.tui.state.view_state import ScrollPosition

if TYPE_CHECKING:
    from sandcastle.git.diffs import Diff


_PAUSE_SECONDS = 1.5
_PAUSE_FACTOR = 5
"""The slower the answer, the more seldom it is asked for."""

MAX_FILES = 500
MAX_LINES = 20_000
"""Of each file."""


type EditorKind = Literal["web", "ssh", "tunnel"]


class Poll[T](abc.ABC):
    def __init__(self, connection: Connection) -> None:
        self.value: T | None = None
        self.error = ""
        self._connection = connection
        self._reading = False

    @abc.abstractmethod
    def read(self, control: Control) -> T:
        """In a thread."""

    def refresh(self) -> None:
        """Each pause ends in a redraw, so a view that calls this when it is redrawn stays current."""
        if (control := self._connection.control) and not self._reading:
            self._reading, began, background = True, time.monotonic(), self._connection.background

            def rest(error: str) -> None:
                self.error = error
                pause = max(_PAUSE_SECONDS, (time.monotonic() - began) * _PAUSE_FACTOR * (not error))
                background.run(lambda: time.sleep(pause), self._wake)

            def take(value: T) -> None:
                self.value = value
                rest("")

            background.run(lambda: self.read(control), take, rest)

    def _wake(self, _: None) -> None:
        self._reading = False


@dataclass(frozen=True)
class FileChange:
    path: str
    added: int
    removed: int
    lines: list[str]

    @property
    def paths(self) -> list[str]:
        """With the one that it was renamed from."""
        renames = [line for line in self.lines[:20] if line.startswith("rename from ")]
        return [*(line.removeprefix("rename from ").strip('"') for line in renames), self.path]


class Changes(Poll[list[FileChange]]):
    def __init__(self, connection: Connection) -> None:
        super().__init__(connection)
        self.path: str | None = None
        """The file that is shown."""
        self.position = ScrollPosition((0, 0))

    def read(self, control: Control) -> list[FileChange]:
        from sandcastle.git import diffs

        return by_file(diffs.diff(self._connection.record, control, Reporter()))


def by_file(diff: "Diff") -> list[FileChange]:
    paths = {file.path for file in diff.files}
    sections = re.split(r"^diff --git ", diff.patch, maxsplit=MAX_FILES + 1, flags=re.MULTILINE)[1:]
    found = [_file_change(section, paths) for section in sections[:MAX_FILES]]
    if len(sections) > MAX_FILES:
        found.append(FileChange("…", 0, 0, [f"Only {MAX_FILES} files are shown. `sc diff` has them all."]))
    return found


def _file_change(section: str, paths: set[str]) -> FileChange:
    header, _, rest = section.partition("\n")
    header = header[:4096]
    endings = [header[found.end() :] for found in re.finditer(' "?b/', header)]
    path = next((each for each in endings if each in paths), endings[-1].rstrip('"') if endings else header)
    about, found, hunks = rest.partition("\n@@")
    lines = [line for line in about.split("\n", 20)[:20] if not line.startswith(("index ", "--- ", "+++ "))]
    lines += f"@@{hunks}".removesuffix("\n").split("\n", MAX_LINES) if found else []
    if len(lines) > MAX_LINES:
        lines[MAX_LINES:] = ["The rest is not shown. `sc diff` has it."]
    return FileChange(path, hunks.count("\n+"), hunks.count("\n-"), lines)


class Ports(Poll[dict[int, str]]):
    def __init__(self, connection: Connection) -> None:
        super().__init__(connection)
        self.editors: dict[EditorKind, str] = {}
        """The address of each that has been opened from here."""

    def read(self, control: Control) -> dict[int, str]:
        from sandcastle.ports.urls import served_urls

        return served_urls(self._connection.record, control, Reporter())

    def open_editor(self, kind: EditorKind, reporter: Reporter) -> str:
        """As `sc code` does. Returns its address."""
        from sandcastle.editors import desktop, ssh, tunnel, web

        record = self._connection.record
        if kind == "web":
            address = web.start(record, reporter)
            opened = open_in_browser(address)
        elif kind == "ssh":
            address = ssh.set_up(record, reporter)
            opened = desktop.open_remote(f"ssh-remote+{address}")
        else:
            name = tunnel.start(record, reporter, accept_licence=False)
            address = f"https://vscode.dev/tunnel/{name}/workspace"
            opened = desktop.open_remote(f"tunnel+{name}") or open_in_browser(address)
        if not opened:
            reporter.note("Nothing here could open it. In Ports, c copies its address.")
        return address
