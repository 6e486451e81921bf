"""Saves files from a sandbox in its history folder, renamed so that no tool on the laptop acts on them."""

import hashlib
import os
import tempfile
import unicodedata
from collections.abc import Iterator
from pathlib import Path

from sandcastle.base.errors import SandcastleError, UnreachableError
from sandcastle.client.control import Control
from sandcastle.git.copy import is_git_folder
from sandcastle.git.inside.file_stream import Entry
from sandcastle.git.streams import copying_files, files_from, room_in

_ENTRY_OVERHEAD = 4096  # what `file_stream.read` counts for each entry
_MAX_FAILURES = 20
_MAX_DEPTH = 100
_MAX_FOLDERS = 100_000
"""Each takes room on the disk that no file's size accounts for."""


def inert_path(entry: Entry) -> str:
    """Renames `.git` and `HEAD`, so that git sees no repository. A link becomes a text file."""
    parts = [
        f"_{part.replace('\\', '_')}" if is_git_folder(part) or _folded(part) == "head" else part
        for part in entry.path.split("/")
    ]
    return "/".join(parts) + (".symlink" if entry.kind == "link" else "")


def _folded(name: str) -> str:
    """Normalises a name, so that names that macOS treats as equal compare equal."""
    visible = "".join(each for each in name if unicodedata.category(each) != "Cf")
    return unicodedata.normalize("NFD", visible).casefold()


class FileSaver:
    def __init__(self, control: Control, folder: Path) -> None:
        self._control = control
        self._folder = folder.parent.resolve() / folder.name
        self._placed: set[str] = set()
        self._folders_made = 0
        self.saved: list[str] = []
        self.failed: list[str] = []
        """Paths that were not saved, each with the reason."""

    def save(self, files: list[tuple[str, int]]) -> None:
        """Takes absolute paths and sizes. After a file that breaks the stream, it goes on with the next."""
        pending = {path.lstrip("/"): size for path, size in files}
        for _ in range(_MAX_FAILURES):
            if not pending:
                return
            try:
                self._fetch(pending)
            except UnreachableError:
                raise
            except (SandcastleError, OSError) as error:
                if first := next(iter(pending), None):
                    self.failed.append(f"/{first} ({str(error)[-200:]})")
                    del pending[first]
            else:
                break
        self.failed += [f"/{path} (it was not sent)" for path in pending]

    def _fetch(self, pending: dict[str, int]) -> None:
        expected = sum(pending.values()) + _ENTRY_OVERHEAD * len(pending)
        room = min(expected, room_in(self._folder.parent))
        with copying_files(), tempfile.TemporaryDirectory(dir=self._folder.parent) as scratch:
            for entry, content in files_from(self._control, "/", list(pending), room):
                if entry.kind != "folder" and entry.path in pending:
                    # The size limit was applied to the listed sizes.
                    if entry.size > pending[entry.path]:
                        self.failed.append(f"/{entry.path} (it grew while it was saved)")
                    else:
                        self._place(entry, content, Path(scratch, "draft"))
                        self.saved.append(f"/{entry.path}")
                    del pending[entry.path]

    def _place(self, entry: Entry, content: Iterator[bytes], draft: Path) -> None:
        with draft.open("wb") as file:
            file.writelines(content)
        draft.chmod(0o700 if entry.mode & 0o100 else 0o600)
        name = inert_path(entry)
        try:
            self._count_folders(name)
            self._move(draft, name)
        except OSError:  # too long or deep for this disk, or the name of another file there
            digest = hashlib.sha256(os.fsencode(entry.path)).hexdigest()[:12]
            ending = name.rpartition("/")[2].encode("ascii", "replace").decode()[-100:].replace("\\", "_")
            self._move(draft, f"renamed/{digest}-{ending}")

    def _count_folders(self, name: str) -> None:
        if name.count("/") > _MAX_DEPTH:
            raise OSError("the path is too deep")
        missing = sum(not (self._folder / parent).exists() for parent in Path(name).parents)
        if self._folders_made + missing > _MAX_FOLDERS:
            raise OSError("there are too many folders")
        self._folders_made += missing

    def _move(self, draft: Path, name: str) -> None:
        target = self._folder / name
        if target.parent.resolve() != target.parent:
            raise NotADirectoryError(f"{target.parent} leads through a link")
        if _folded(name) in self._placed and os.path.lexists(target):
            raise FileExistsError(name)
        target.parent.mkdir(parents=True, exist_ok=True)
        draft.replace(target)
        self._placed.add(_folded(name))
