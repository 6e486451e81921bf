"""One terminal tab: a tmux session in the sandbox, the same that `sc shell` or `sc claude` joins."""

import contextlib
import queue
import threading
import time
from collections.abc import Callable
from typing import TYPE_CHECKING

from host_agent.api.agent_settings import TITLES, AgentName
from host_agent.api.sandbox import Exec
from sandcastle.agents import terminals
from sandcastle.base.errors import SandcastleError, UnreachableError
from sandcastle.base.reporter import Reporter
from sandcastle.cli.terminal import terminal_variables
from sandcastle.client.command import Command
from sandcastle.client.control import Control
from sandcastle.secrets.redacted_command import spawn_redacted
from sandcastle.tui.state.background import AWAY_SECONDS, Alerts
from sandcastle.tui.state.link import Link

if TYPE_CHECKING:
    from sandcastle.tui.state.emulator import Frame, Rgb

_FRAME_SECONDS = 1 / 60
_MAX_UNSENT_REPLIES = 100


class _Resized:
    """Holds no size: two threads queue it, and only the latest size counts."""


class Terminal:
    """Three threads read, paint and write, so the event loop only ever looks at a finished frame."""

    def __init__(self, link: Link, name: str, bell: Callable[["Terminal"], None]) -> None:
        self.name = name
        self.agent: AgentName | None = next((agent for agent in TITLES if agent == name), None)
        self.frame: Frame | None = None
        self.ended: str | None = None
        """Why, once it has. Empty if its program simply finished."""
        self._link, self._bell = link, bell
        self._size: tuple[int, int] | None = None
        self._command: Command | None = None
        self._lock = threading.Lock()
        self._unpainted = threading.Event()
        self._joined = threading.Event()
        self._failure = ""
        self._unsent = queue.SimpleQueue[bytes | _Resized | None]()
        self._rang = self._closed = False

    def show(self, size: tuple[int, int], colours: tuple["Rgb", "Rgb"]) -> None:
        """Joins the session at the first call. The size is in rows and columns."""
        before, self._size = self._size, size
        if before is None:
            self._link.background.run(lambda: self._run(size, colours), self._end, self._end)
        elif before != size:
            self._unsent.put(_Resized())

    def send(self, data: bytes) -> None:
        if data and self.ended is None:
            self._rang = False
            self._unsent.put(data)

    def _run(self, size: tuple[int, int], colours: tuple["Rgb", "Rgb"]) -> str:
        from sandcastle.tui.state.emulator import Emulator

        self._emulator: Emulator = Emulator(size, colours, self._reply, self._ring)
        self._link.background.run(self._paint)
        self._link.background.run(self._write)
        self._link.persist(self._read, until=lambda: self._closed)
        return self._failure

    def _read(self, control: Control) -> None:
        from sandcastle.agents.conversations import Agents

        if self.agent:
            try:
                Agents(self._link.record, Reporter(), control).prepare(self.agent)
            except UnreachableError:
                raise
            except SandcastleError as error:
                self._failure = str(error)
                return
        argv = terminals.joining(self.name, terminals.agent_script(self.agent) if self.agent else None)
        call = Exec(argv=argv, env=terminal_variables(), tty=self._size)
        with spawn_redacted(control, call, Alerts(self._link.background)) as self._command:
            self._unsent.put(_Resized())  # a change since it was asked for went to the lost command
            for _stream, data in self._command:
                if self._closed:
                    return
                with self._lock:
                    self._emulator.feed(data)
                self._unpainted.set()
                self._joined.set()
        if code := self._command.exit_code:
            self._failure = f"It ended with exit code {code}."

    def _paint(self) -> None:
        while True:
            if not self._unpainted.wait(AWAY_SECONDS):
                self._failure = "This session was quiet, so the TUI left it to let the sandbox go idle."
                self.close()
            self._unpainted.clear()
            closed, began = self._closed, time.monotonic()
            with self._lock:
                self.frame = self._emulator.frame()
            self._link.background.changed()
            if closed:
                return
            time.sleep(max(_FRAME_SECONDS, 2 * (time.monotonic() - began)))

    def _write(self) -> None:
        """What is typed while the link is down is dropped: it was not meant for the screen that returns."""
        self._joined.wait()
        while (item := self._unsent.get()) is not None and self._command:
            if isinstance(item, bytes):
                with contextlib.suppress(UnreachableError):
                    self._command.write(item)
            elif size := self._size:
                with self._lock:
                    self._emulator.resize(size)
                self._command.resize(*size)
                self._unpainted.set()

    def _reply(self, data: bytes) -> None:
        if self._unsent.qsize() < _MAX_UNSENT_REPLIES:
            self._unsent.put(data)

    def _ring(self) -> None:
        """Once, until the user next types in it."""
        if not self._rang:
            self._rang = True
            self._link.background.post(lambda: self._bell(self))

    def _end(self, why: str) -> None:
        self.ended = why
        self.close()
        self._joined.set()

    def close(self) -> None:
        """The session goes on in the sandbox."""
        self._closed = True
        self._unsent.put(None)
        self._unpainted.set()
        if command := self._command:
            self._link.background.run(command.__exit__)
