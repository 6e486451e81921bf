"""One call of a tool, as the tool sees it."""

import contextlib
import hashlib
import os
import signal
import time
from collections.abc import Callable, Iterator

from sandcastle.api.sandbox import Sandbox
from sandcastle.base.reporter import Reporter
from sandcastle.base.text import inert
from sandcastle.hosts.registry import host_of
from sandcastle.mcp.messages import Asking, Job, Progress
from sandcastle.mcp.outputs import Capture, Outputs
from sandcastle.state.records import Record


class UnconfirmedError(Exception):
    def __init__(self, asking: Asking) -> None:
        self.asking = asking


class Call(Reporter):
    """As a reporter it says no, so nothing that `-y` or a person would accept is accepted by the way."""

    def __init__(self, job: Job, send: Callable[[Progress], None]) -> None:
        self.project = job.project
        self.settled = list(job.settled)
        self.outputs = Outputs(job.project)
        self.notes: list[str] = []
        self.streams = {name: Capture(f"{name}.txt", self.outputs) for name in ("steps", "stdout", "stderr")}
        self._send = send
        self._next_glimpse = 0.0
        self._may_wake = False
        self._on_cancel: Callable[[], None] = _interrupt

    def sandbox(self, name: str) -> Sandbox:
        return Sandbox(self.project.record(name), self)

    def require_yes(self, question: str, *, instead: str, about: str = "") -> None:
        """A yes counts only for the same words, and the same `about`."""
        key = hashlib.sha256(f"{about}\n{question}".encode()).hexdigest()
        if key not in self.settled:
            raise UnconfirmedError(
                Asking(question=inert(question), instead=inert(instead), settled=[*self.settled, key])
            )

    def require_host(self, record: Record, question: str, *, instead: str) -> bool:
        """Before reading a sandbox whose host may be off. Returns whether the question had to be put."""
        if not (host := host_of(record)).is_on():
            price = f"Its EC2 host is off, and would run briefly at about ${host.hourly_price:.2f} an hour."
            self.require_yes(f"{question} {price}", instead=instead, about=record.id)
            self._may_wake = True
        return self._may_wake

    def readable_sandbox(self, name: str, command: str) -> Sandbox:
        record = self.project.record(name)
        self.require_host(record, f"Read the sandbox {name}?", instead=f"run: sc {command} -s {name}")
        return Sandbox(record, self)

    def confirm(self, question: str) -> bool:
        return self._may_wake

    def progress(self, text: str) -> None:
        self._send(Progress(progress=inert(text[:200], keep="")))

    def glimpse(self, data: bytes) -> None:
        """Shows the latest line of some output, at most once a second."""
        if time.monotonic() >= self._next_glimpse and (lines := data[-1000:].strip().splitlines()):
            self._next_glimpse = time.monotonic() + 1
            self.progress(lines[-1].decode(errors="replace"))

    @contextlib.contextmanager
    def step(self, title: str) -> Iterator[None]:
        self.progress(title)
        yield

    def note(self, text: str) -> None:
        self.notes.append(text)

    def output(self, data: bytes) -> None:
        self.streams["steps"].write(data)
        self.glimpse(data)

    def cancel(self) -> None:
        """From another thread."""
        self._on_cancel()

    @contextlib.contextmanager
    def cancelled_by(self, action: Callable[[], None]) -> Iterator[None]:
        self._on_cancel = action
        try:
            yield
        finally:
            self._on_cancel = _interrupt


def _interrupt() -> None:
    """As Ctrl-C on a terminal would, which everything here cleans up after."""
    os.killpg(os.getpid(), signal.SIGINT)
