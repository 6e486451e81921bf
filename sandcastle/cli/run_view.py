"""Shows a run, with its own output as it is and all else on stderr, and lists sessions."""

import codecs
import contextlib
import dataclasses
import os
import re
import select
import shlex
import signal
import sys
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Self

from sandcastle.api.options import typed_limits
from sandcastle.api.runs.events import Output, Progress, RunResult
from sandcastle.api.runs.sessions import find_session, list_sessions
from sandcastle.base.text import counted, inert, say, show_json, show_table, some
from sandcastle.cli import terminal
from sandcastle.cli.console import Console

_STREAMS = ("stdout", "stderr")
_ENDINGS = {
    "timeout": "It ran past --timeout, and was ended.",
    "ttl": "The sandbox reached its time limit, and was stopped. --ttl sets that.",
    "budget": "The sandbox spent its budget, and was stopped. --budget sets that.",
    "disk": "The sandbox was using up its host's disk, and was stopped.",
    "memory": "The sandbox used too much memory, and was stopped.",
}


def seconds_in(timeout: str | None) -> float | None:
    """Parses `--timeout`. A bare number is seconds, as for `timeout`."""
    return typed_limits(timeout and re.sub(r"^\s*[\d.]*[1-9][\d.]*\s*$", r"\g<0>s", timeout), None)[0] or None


def piped_input() -> Iterator[bytes]:
    """Reads stdin without `sys.stdin`, whose lock a thread must not hold when Python exits."""
    while select.select([0], [], []) and (data := os.read(0, 2**18)):
        yield data


class RunView(Console):
    """While it is entered, SIGTERM and SIGHUP unwind the run as Ctrl-C does."""

    def __init__(self, *, yes: bool, as_json: bool) -> None:
        super().__init__(yes=yes)
        self._as_json = as_json
        self._entered = contextlib.ExitStack()
        self._decoders = {stream: codecs.getincrementaldecoder("utf-8")("replace") for stream in _STREAMS}

    def __enter__(self) -> Self:
        enter = self._entered.enter_context
        # Under nohup, a hang-up stays ignored.
        handled = [
            each for each in (signal.SIGTERM, signal.SIGHUP) if signal.getsignal(each) != signal.SIG_IGN
        ]
        enter(terminal.handling(terminal.leave, *handled))
        self._writers = {stream: enter(terminal.writer(getattr(sys, stream).buffer)) for stream in _STREAMS}
        return self

    def __exit__(self, *_: object) -> None:
        self._entered.close()

    def step(self, title: str) -> contextlib.AbstractContextManager[None]:  # type: ignore[override]
        """Shows steps only on a terminal: a program that reads stderr wants only the command's."""
        return super().step(title) if sys.stderr.isatty() else contextlib.nullcontext()

    def show(self, event: Output | Progress) -> None:
        if isinstance(event, Progress):
            if self._as_json:
                show_json({"type": "progress", **dataclasses.asdict(event)}, one_line=True)
            else:
                count = "" if event.done is None else f"[{event.done:.15g}/{event.total:.15g}] "
                self.note(f"» {count}{inert(event.text, keep='')}".rstrip())
        elif self._as_json:
            self._show_text(event.stream, self._decoders[event.stream].decode(event.data))
        else:
            with self.undisturbed():
                self._writers[event.stream](event.data)

    def _show_text(self, stream: str, text: str) -> None:
        if text:
            show_json({"type": stream, "text": text}, one_line=True)

    def conclude(self, result: RunResult) -> None:
        if self._as_json:
            for stream, decoder in self._decoders.items():
                self._show_text(stream, decoder.decode(b"", final=True))
            paths = {"files": list(map(str, result.files)), "log": str(result.log)}
            show_json({"type": "result", **dataclasses.asdict(result), **paths}, one_line=True)
            return
        if result.stopped_for:
            self.note(f"sc: {_ENDINGS.get(result.stopped_for, 'The sandbox was stopped.')}")
        if files := result.files:
            where = os.path.commonpath([file.parent for file in files])
            self.note(f"{counted(len(files), 'file')} came back to {inert(where, keep='')}")
        if result.left_out:
            self.note(f"Left behind: {inert(some(result.left_out), keep='')}.")
        self.note(f"For its log: sc log -s {result.name}")


def _when(time: datetime) -> str:
    return f"{time.astimezone():%b %d %H:%M}"


def show_sessions(name: str | None, *, as_json: bool) -> None:
    sessions = list_sessions(Path.cwd()) if name is None else [find_session(name, Path.cwd())]
    if as_json:
        show_json(
            [
                {
                    "name": each.name,
                    "created": each.created.isoformat(timespec="seconds"),
                    "folder": str(each.folder),
                    "runs": [run.model_dump(mode="json") for run in each.runs()],
                }
                for each in sessions
            ]
        )
    elif name is not None:
        runs = [
            (run.name, _when(run.started), run.exit_code, len(run.files), shlex.join(run.command)[:80])
            for run in sessions[0].runs()
        ]
        show_table([("RUN", "STARTED", "EXIT", "FILES", "COMMAND"), *runs])
        say(f"Its files are in {sessions[0].folder}")
    elif sessions:
        rows = [(each.name, _when(each.created), len(each.runs()), each.folder) for each in sessions]
        show_table([("SESSION", "BEGUN", "RUNS", "FILES IN"), *rows])
    else:
        say("There are no sessions here. `sc run --session NAME -- COMMAND` begins one.")
