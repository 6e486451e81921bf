"""A run's output, progress and result. They come from the sandbox, and are untrusted."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

__all__ = ["Output", "Progress", "RunResult"]

MARK = b"::progress "
MAX_LINE = 4096
_COUNT = re.compile(r"(\d{1,15}(?:\.\d{1,15})?)(?:/(\d{1,15}(?:\.\d{1,15})?)|(%))(?:\s+|$)", re.ASCII)

TIMED_OUT = 124
FILES_LOST = 125


@dataclass(frozen=True)
class Output:
    stream: Literal["stdout", "stderr"]
    data: bytes


@dataclass(frozen=True)
class Progress:
    """From a line such as `::progress 3/10 Reading buckets`. The count is optional."""

    text: str
    done: float | None = None
    total: float | None = None


def _progress(line: bytes) -> Progress:
    text = line.removeprefix(MARK).decode(errors="replace").strip()
    if count := _COUNT.match(text):
        return Progress(text[count.end() :], float(count[1]), float(count[2] or 100))
    return Progress(text)


class ProgressFilter:
    """Extracts `::progress` lines from a stream. It buffers only text that could still become one."""

    def __init__(self, stream: Literal["stdout", "stderr"]) -> None:
        self._stream = stream
        self._held = b""
        self._mid_line = False

    def feed(self, data: bytes) -> Iterator[Output | Progress]:
        data, self._held = self._held + data, b""
        passed = at = 0
        if self._mid_line:
            at = data.find(b"\n") + 1 or len(data)
        while at < len(data):
            end = data.find(b"\n", at, at + MAX_LINE) + 1
            if not end and len(data) - at < MAX_LINE and MARK.startswith(data[at : at + len(MARK)]):
                data, self._held = data[:at], data[at:]
            elif end and data.startswith(MARK, at):
                if passed < at:
                    yield Output(self._stream, data[passed:at])
                yield _progress(data[at:end])
                passed = at = end
            else:
                at = data.find(b"\n" + MARK[:1], at) + 1 or len(data)
        if passed < len(data):
            yield Output(self._stream, data[passed:])
        if data:
            self._mid_line = not data.endswith(b"\n")

    def end(self) -> Iterator[Output | Progress]:
        held, self._held = self._held, b""
        if held:
            yield _progress(held) if held.startswith(MARK) else Output(self._stream, held)


@dataclass(frozen=True)
class RunResult:
    name: str
    """The name of the run's sandbox."""
    exit_code: int
    """The command's own. It is 124 if a time-out or the lease ended it, 130 if it was cancelled, and 125 if
    it succeeded but one of its output files could not come back, or its other work could not be saved."""
    files: list[Path]
    """The paths on this machine of the files that it wrote to `$SC_OUTPUT`."""
    left_out: list[str]
    """What it wrote there that did not come back, each with the reason."""
    log: Path
    """Its audit log, one JSON object a line."""
    stopped_for: str | None = None
    """`timeout`, `cancel`, `ttl`, `budget`, `idle`, `disk` or `memory`, if it did not end by itself."""
