"""Keeps a result small. What does not fit goes to a file in the state folder, never in the project."""

import contextlib
import json
import secrets
import shutil
import time
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from urllib.parse import unquote, urlsplit

from pydantic import BaseModel

from sandcastle.api.runs.sessions import list_sessions
from sandcastle.base.errors import SandcastleError
from sandcastle.base.text import inert
from sandcastle.mcp.project import ServedProject

MAX_SHOWN = 10_000
"""Characters of one text or list."""
MAX_KEPT = 64 * 1024 * 1024
MAX_READ = 4 * 1024 * 1024
_KEPT_SECONDS = 7 * 86400
_HALF = MAX_SHOWN // 2


class Link(BaseModel):
    name: str
    uri: str


class Capture:
    """Collects a stream of any length, in bounded memory."""

    def __init__(self, name: str, outputs: "Outputs") -> None:
        self._name = name
        self._outputs = outputs
        self._kept = bytearray()
        self._tail = b""
        self._size = 0

    def write(self, data: bytes) -> None:
        self._kept += data[: MAX_KEPT - len(self._kept)]
        self._tail = (self._tail + data)[-4 * _HALF :]
        self._size += len(data)

    def text(self) -> str:
        """All of it, or its two ends."""
        head = _readable(self._kept[: 4 * MAX_SHOWN + 4])
        if len(head) <= MAX_SHOWN:
            return head
        file = self._outputs.save(self._name, self._kept)
        part = "All of it is" if self._size <= MAX_KEPT else "The first 64 MB are"
        gap = f"[Cut: this is {self._size:,} bytes. {part} in {file}]"
        return f"{head[:_HALF]}\n{gap}\n{_readable(self._tail)[-_HALF:]}"


def _readable(data: bytes | bytearray) -> str:
    return inert(data.decode(errors="replace"))


class Outputs:
    """The files and links of one call's result."""

    def __init__(self, project: ServedProject) -> None:
        self._project = project
        self.links: list[Link] = []

    @cached_property
    def folder(self) -> Path:
        for old in self._project.state("outputs").iterdir():
            with contextlib.suppress(FileNotFoundError):  # another call is clearing it too
                if old.stat().st_mtime < time.time() - _KEPT_SECONDS:
                    shutil.rmtree(old, ignore_errors=True)
        return self._project.state("outputs", secrets.token_hex(4))

    def save(self, name: str, content: bytes | bytearray) -> Path:
        (file := self.folder / name).write_bytes(content)
        self.links.append(Link(name=name, uri=file.as_uri()))
        return file

    def link(self, files: Sequence[Path]) -> None:
        # Validation would refuse a name that is not UTF-8.
        links = [Link.model_construct(name=file.name, uri=file.as_uri()) for file in files]
        shown = self.first("links.jsonl", links)
        self.links += shown

    def text(self, name: str, whole: str) -> str:
        capture = Capture(name, self)
        capture.write(whole.encode(errors="surrogateescape"))
        return capture.text()

    def first[T](self, name: str, items: Sequence[T]) -> list[T]:
        """As many JSON values or models as fit. If that is not all, the file has one on each line."""
        lines, size = [json.dumps(item, default=BaseModel.model_dump) for item in items], 0
        for count, line in enumerate(lines):
            size += len(line)
            if size > MAX_SHOWN:
                self.save(name, "".join(f"{line}\n" for line in lines).encode())
                return list(items[:count])
        return list(items)


def read_output(project: ServedProject, uri: str) -> bytes:
    project.check_unchanged()
    with contextlib.suppress(OSError, ValueError):
        address = urlsplit(uri)
        file = Path(unquote(address.path, errors="surrogateescape")).resolve()
        folders = [project.state("outputs"), *(each.folder for each in list_sessions(project.folder))]
        inside = any(file.is_relative_to(folder.resolve()) for folder in folders)
        if address.scheme == "file" and inside and file.is_file():
            if file.stat().st_size > MAX_READ:
                raise SandcastleError(f"{file} is over 4 MB. Read it from the disk, in parts.")
            return file.read_bytes()
    raise SandcastleError("That is not a file that a tool returned here in the last 7 days.")
