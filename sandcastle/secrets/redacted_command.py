"""Runs a user's command in a sandbox, with no secret's value in its arguments, variables or input."""

import contextlib
import functools
import threading
from collections.abc import Iterable

from host_agent.api.sandbox import Exec
from sandcastle.base.errors import SandcastleError, UnreachableError
from sandcastle.base.reporter import Reporter
from sandcastle.client.channel import Channel
from sandcastle.client.command import Command
from sandcastle.client.control import Control
from sandcastle.secrets import exposure
from sandcastle.secrets.names import MIN_LENGTH
from sandcastle.secrets.redaction import Redactor
from sandcastle.secrets.search import Replacer, Value

_LONGEST_ESCAPE = 32
_PASTE_DELAY_SECONDS = 0.02
_PIPE_DELAY_SECONDS = 0.2


def spawn_redacted(control: Control, call: Exec, reporter: Reporter) -> Command:
    started = threading.Event()  # from then on, the command has the user's keyboard
    redactor = Redactor.for_sandbox(control, reporter, can_ask=lambda: not started.is_set())
    parts = {
        "argv": [redactor.text(word, "the command") for word in call.argv],
        "env": {name: redactor.text(text, f"${name}") for name, text in call.env.items()},
    }
    redactor.report()
    is_terminal = call.tty is not None
    if is_terminal:
        redactor.search_for(bytes(MIN_LENGTH))  # fetch the values now, while a prompt is still possible
    started.set()
    channel = control.open(call.model_copy(update=parts))
    # A note would garble the screen of a person whose terminal the command has taken over.
    return RedactedCommand(
        channel, redactor, is_terminal=is_terminal, reports_at_end=is_terminal and reporter.attended
    )


def _ends_in_a_key(data: bytes) -> bool:
    """A key must not lag, and an escape sequence that arrives in two parts is taken for text."""
    return len(data) < MIN_LENGTH or b"\x1b" in data[-_LONGEST_ESCAPE:]


class RedactedCommand(Command):
    """Input that could be the beginning of a value waits for the rest, but a dialogue must not stall.

    So after a pause, a terminal gets all of it, and a pipe gets it if it is too short to be a secret.
    """

    def __init__(
        self, channel: Channel, redactor: Redactor, *, is_terminal: bool, reports_at_end: bool
    ) -> None:
        super().__init__(channel)
        self._redactor = redactor
        self._is_terminal = is_terminal
        self._reports_at_end = reports_at_end
        self._sending = threading.Lock()
        self._timer: threading.Timer | None = None
        self._sent_early = 0
        self._is_whole = False
        self._reported: set[Value] = set()

    @functools.cached_property
    def _replacer(self) -> Replacer:
        return self._redactor.replacer(b"", is_text=self._is_terminal)

    def __exit__(self, *details: object) -> None:
        super().__exit__(*details)
        self._redactor.report()

    def feed(self, stdin: bytes | Iterable[bytes]) -> None:
        # Holding back the end of a caller's guess would show the sandbox that a value begins with it.
        self._is_whole = isinstance(stdin, bytes)
        super().feed(stdin)

    def write(self, data: bytes) -> None:
        if not data:
            return
        with self._sending:
            self._replacer.search = self._redactor.search_for(self._replacer.held + data)
            redacted = self._replacer.feed(data, is_last=self._is_whole)
            if self._is_terminal and len(self._replacer.held) < MIN_LENGTH and _ends_in_a_key(data):
                redacted += self._replacer.feed(b"", is_last=True)
            self._send(redacted)
            if self._timer:
                self._timer.cancel()
            if self._replacer.held:
                delay = _PASTE_DELAY_SECONDS if self._is_terminal else _PIPE_DELAY_SECONDS
                self._timer = threading.Timer(delay, self._release)
                self._timer.daemon = True
                self._timer.start()

    def _send(self, data: bytes) -> None:
        if skipped := self._replacer.skipped:
            names = ",".join(sorted(value.name for value in skipped))
            raise SandcastleError(
                f"The input is binary, and a placeholder of another length cannot replace the value of "
                f"{names} in it. The command was ended. To send it anyway, set {exposure.VARIABLE}={names}"
            )
        self._redactor.has_replaced("the input", self._replacer.replaced - self._reported)
        self._reported |= self._replacer.replaced
        if not self._reports_at_end:
            self._redactor.report()
        skip = min(self._sent_early, len(data))
        self._sent_early -= skip
        super().write(data[skip:])

    def _release(self) -> None:
        with self._sending, contextlib.suppress(UnreachableError, OSError):
            held = self._replacer.held
            if threading.current_thread() is not self._timer:
                return
            if self._is_terminal:
                self._send(self._replacer.feed(b"", is_last=True))
            elif len(held) < MIN_LENGTH:  # it stays held too, so that the rest of a value is still replaced
                super().write(held[self._sent_early :])
                self._sent_early = len(held)

    def _end_input(self) -> None:
        with self._sending:
            if self._timer:
                self._timer = None
                self._send(self._replacer.feed(b"", is_last=True))
            super()._end_input()
