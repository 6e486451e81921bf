"""One call of a tool: the messages that carry it, and the context in which the tool runs.

The server and a worker exchange lines of JSON: one `Job`, any number of `Progress`, and then one `Ending`.
"""

import contextlib
import hashlib
import os
import signal
import time
from collections.abc import Callable, Iterator
from typing import Any

from pydantic import BaseModel

from sandcastle.api import delegation
from sandcastle.api.lookup import Record
from sandcastle.api.options import describe_host, host_is_on, hourly_price
from sandcastle.api.sandbox import Sandbox
from sandcastle.base.reporter import Reporter
from sandcastle.base.text import inert
from sandcastle.base.types import StartOptions
from sandcastle.mcp.outputs import Capture, Outputs
from sandcastle.mcp.project import ServedProject


class Job(BaseModel):
    project: ServedProject
    tool: str
    arguments: dict[str, Any]
    passed: list[str] = []
    """The checks that earlier rounds of this call have passed: confirmed questions, and the rate limit."""


class Progress(BaseModel):
    progress: str


class Finished(BaseModel):
    result: dict[str, Any]


class Failed(BaseModel):
    error: str


class NeedsConfirmation(BaseModel):
    question: str
    instead: str
    """What the user can do, if the client cannot ask."""
    passed: list[str]
    """For the next round, if the answer is yes."""


type Ending = Finished | Failed | NeedsConfirmation


class UnconfirmedError(Exception):
    def __init__(self, request: NeedsConfirmation) -> None:
        self.request = request


class Call(Reporter):
    """As a reporter it declines everything, except to wake a host once the user has confirmed that."""

    def __init__(self, job: Job, send: Callable[[Progress], None]) -> None:
        self.project = job.project
        self.passed = list(job.passed)
        self.outputs = Outputs(job.project)
        self.notes: list[str] = []
        self.streams = {name: Capture(f"{name}.txt", self.outputs) for name in ("steps", "stdout", "stderr")}
        self._send = send
        self._next_preview = 0.0
        self._may_wake = False
        self._on_cancel: Callable[[], None] = _interrupt

    def sandbox(self, name: str) -> Sandbox:
        return Sandbox(self.project.record(name), self)

    def require_confirmation(self, question: str, *, instead: str, about: str = "") -> None:
        """Ends this round unless the user has confirmed exactly this `question`, with the same `about`."""
        key = hashlib.sha256(f"{about}\n{question}".encode()).hexdigest()
        if key not in self.passed:
            raise UnconfirmedError(
                NeedsConfirmation(
                    question=inert(question), instead=inert(instead), passed=[*self.passed, key]
                )
            )

    def confirm_waking(self, record: Record, question: str, *, instead: str) -> bool:
        """Asks the user before a host that is off is woken. Returns whether it had to ask."""
        if not host_is_on(record):
            title, hourly = describe_host(record.placement.on).title, hourly_price(record)
            price = f"Its {title} host is off, and would run briefly at about ${hourly:.2f} an hour."
            self.require_confirmation(f"{question} {price}", instead=instead, about=record.id)
            self._may_wake = True
        return self._may_wake

    def review_start(self, options: StartOptions, *, instead: str) -> delegation.StartReview:
        """Before any new sandbox: refuses it, asks the user, or lets it pass."""
        review = delegation.review_start(self.project.found, options)
        if review.to_confirm:
            question = f"Start a sandbox for {self.project.folder.name}?"
            self.require_confirmation(" ".join([question, *review.to_confirm]), instead=instead)
        return review

    def readable_sandbox(self, name: str, command: str) -> Sandbox:
        record = self.project.record(name)
        self.confirm_waking(record, f"Read the sandbox {name}?", instead=f"run: sc {command} -s {name}")
        return Sandbox(record, self)

    def confirm(self, question: str) -> bool:
        return self._may_wake

    def progress(self, text: str) -> None:
        self._send(Progress(progress=inert(text[:200], keep="")))

    def preview(self, data: bytes) -> None:
        """Shows the latest line of some output, at most once a second."""
        if time.monotonic() >= self._next_preview and (lines := data[-1000:].strip().splitlines()):
            self._next_preview = time.monotonic() + 1
            self.progress(lines[-1].decode(errors="replace"))

    @contextlib.contextmanager
    def step(self, title: str) -> Iterator[None]:
        self.progress(title)
        yield

    def note(self, text: str) -> None:
        self.notes.append(text)

    def output(self, data: bytes) -> None:
        self.streams["steps"].write(data)
        self.preview(data)

    def cancel(self) -> None:
        """Called from another thread."""
        self._on_cancel()

    @contextlib.contextmanager
    def cancelled_by(self, action: Callable[[], None]) -> Iterator[None]:
        self._on_cancel = action
        try:
            yield
        finally:
            self._on_cancel = _interrupt


def _interrupt() -> None:
    """Acts like Ctrl-C, after which every workflow cleans up."""
    os.killpg(os.getpid(), signal.SIGINT)
