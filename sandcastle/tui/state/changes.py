"""A sandbox's diff, by file."""

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING

from sandcastle.base.reporter import Reporter
from sandcastle.client.control import Control
from sandcastle.tui.state.link import Link
from sandcastle.tui.state.place import Place
from sandcastle.tui.state.poll import Poll

if TYPE_CHECKING:
    from sandcastle.git.diffs import Diff

MAX_FILES = 500
MAX_LINES = 20_000
"""Of each file."""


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
    def __init__(self, link: Link) -> None:
        super().__init__(link)
        self.path: str | None = None
        """The file that is shown."""
        self.place = Place((0, 0))

    def read(self, control: Control) -> list[FileChange]:
        from sandcastle.git import diffs

        return by_file(diffs.diff(self._link.record, control, Reporter()))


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
