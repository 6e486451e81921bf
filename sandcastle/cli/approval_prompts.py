"""Asks at the terminal about a sandbox's held requests, while other work goes on."""

import contextlib
import os
import select
import sys
import termios
import threading
from collections.abc import Callable, Iterator

from sandcastle.api.approvals import Choice, HeldRequests, Question, choices_for
from sandcastle.base.errors import SandcastleError
from sandcastle.base.reporter import Reporter
from sandcastle.base.text import inert, say

_LABELS: dict[Choice, str] = {
    "once": "[o]nce",
    "sandbox": "for this [s]andbox",
    "always": "[a]lways",
    "no": "[n]o",
}
_POLL_SECONDS = 0.1

type _HoldOutput = Callable[[], contextlib.AbstractContextManager[None]]


@contextlib.contextmanager
def watching(held: HeldRequests, reporter: Reporter, hold_output: _HoldOutput) -> Iterator[None]:
    """Does nothing without a person at the terminal. The caller must not read stdin meanwhile.

    `hold_output` keeps other threads from writing over a question.
    """
    if not reporter.attended or not _in_foreground():
        yield
        return
    with held.watch() as updates:
        prompter = _Prompter(held, reporter, hold_output, next(updates))
        threading.Thread(target=prompter.follow, args=(updates,), daemon=True).start()
        asking = threading.Thread(target=prompter.ask_each, daemon=True)
        asking.start()
        try:
            yield
        finally:
            prompter.ended.set()
            asking.join()


def _in_foreground() -> bool:
    try:
        return os.tcgetpgrp(0) == os.getpgrp()
    except OSError:
        return False


class _Prompter:
    def __init__(
        self, held: HeldRequests, reporter: Reporter, hold_output: _HoldOutput, questions: list[Question]
    ) -> None:
        self._held = held
        self._reporter = reporter
        self._hold_output = hold_output
        self._open = questions
        self.ended = threading.Event()

    def follow(self, updates: Iterator[list[Question]]) -> None:
        with contextlib.suppress(SandcastleError):
            for questions in updates:
                self._open = questions
        self.ended.set()

    def ask_each(self) -> None:
        answered = set[int]()
        while not self.ended.wait(_POLL_SECONDS):
            if question := next((each for each in self._open if each.id not in answered), None):
                with self._hold_output():
                    try:
                        if choice := self._ask(question):
                            self._held.answer(question, choice, self._reporter)
                        answered.add(question.id)
                    except (SandcastleError, OSError) as error:
                        say(f"sc: {error}")

    def _ask(self, question: Question) -> Choice | None:
        choices = choices_for(question)
        termios.tcflush(0, termios.TCIFLUSH)  # what was typed earlier is no answer to this
        say(f"\n{self._held.sandbox_name} is waiting to reach {question.domain}")
        say(f"  {inert(question.request, keep='')}\n  {inert(question.reason, keep='')}")
        if question.missing_rule:
            say(f"  The rule to remember would be: {question.missing_rule}")
        while True:
            print(
                f"Allow it? {', '.join(_LABELS[choice] for choice in choices)}: ",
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
