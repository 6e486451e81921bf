"""Puts a sandbox's held requests to the person at the terminal, while other work goes on."""

import contextlib
import os
import select
import sys
import termios
import threading
from collections.abc import Iterator

from host_agent.api.approvals import Question
from sandcastle.api import approvals
from sandcastle.api.approvals import Choice
from sandcastle.base.errors import SandcastleError
from sandcastle.base.text import inert, say
from sandcastle.cli.console import Console
from sandcastle.client.control import Control
from sandcastle.state.records import Record

_LABELS: dict[Choice, str] = {
    "once": "[o]nce",
    "sandbox": "for this [s]andbox",
    "always": "[a]lways",
    "no": "[n]o",
}
_POLL_SECONDS = 0.1


@contextlib.contextmanager
def watching(record: Record, control: Control, console: Console) -> Iterator[None]:
    """Does nothing unless a person is there. The caller must leave stdin alone meanwhile."""
    if not console.attended or not _in_foreground():
        yield
        return
    with approvals.watch(control) as updates:
        asker = _Asker(record, control, console, next(updates))
        threading.Thread(target=asker.follow, args=(updates,), daemon=True).start()
        asking = threading.Thread(target=asker.ask_each, daemon=True)
        asking.start()
        try:
            yield
        finally:
            asker.ended.set()
            asking.join()


def _in_foreground() -> bool:
    try:
        return os.tcgetpgrp(0) == os.getpgrp()
    except OSError:
        return False


class _Asker:
    def __init__(self, record: Record, control: Control, console: Console, questions: list[Question]) -> None:
        self._record = record
        self._control = control
        self._console = console
        self._open = questions
        self.ended = threading.Event()

    def follow(self, updates: Iterator[list[Question]]) -> None:
        with contextlib.suppress(SandcastleError):
            for questions in updates:
                self._open = questions
        self.ended.set()

    def ask_each(self) -> None:
        settled = set[int]()
        while not self.ended.wait(_POLL_SECONDS):
            if question := next((each for each in self._open if each.id not in settled), None):
                with self._console.undisturbed():
                    try:
                        if choice := self._ask(question):
                            approvals.answer(self._record, self._control, question, choice, self._console)
                        settled.add(question.id)
                    except (SandcastleError, OSError) as error:
                        say(f"sc: {error}")

    def _ask(self, question: Question) -> Choice | None:
        choices = approvals.choices_for(question)
        termios.tcflush(0, termios.TCIFLUSH)  # what was typed earlier is no answer to this
        say(f"\n{self._record.name} is waiting to reach {question.domain}")
        say(f"  {inert(question.request, keep='')}\n  {inert(question.reason, keep='')}")
        if question.missing_rule:
            say(f"  The rule to remember would be: {question.missing_rule}")
        while True:
            print(
                f"Allow it? {', '.join(map(_LABELS.__getitem__, choices))}: ",
                end="",
                file=sys.stderr,
                flush=True,
            )
            typed = self._read_line(question)
            if typed is None:
                say("\nThat request is no longer waiting.")
                return None
            if not typed:  # Ctrl-D
                return "no"
            if choice := next((each for each in choices if typed.strip().lower() in (each, each[0])), None):
                return choice

    def _read_line(self, question: Question) -> str | None:
        while not self.ended.is_set() and any(each.id == question.id for each in self._open):
            if select.select([0], [], [], _POLL_SECONDS)[0]:
                return os.read(0, 4096).decode(errors="replace")
        termios.tcflush(0, termios.TCIFLUSH)
        return None
