"""Joins this process's stdin, stdout and stderr to a command in a sandbox."""

import contextlib
import os
import select
import signal
import sys
import termios
import threading
import tty
from collections.abc import Callable, Iterator
from typing import BinaryIO

from sandcastle.api.commands import Command
from sandcastle.base.errors import UnreachableError
from sandcastle.base.escapes import EscapeFilter

_READ_SIZE = 256 * 1024


def _in_background() -> bool:
    """A background job is stopped if it reads its terminal, or sets its modes."""
    try:
        return os.tcgetpgrp(0) != os.getpgrp()
    except OSError:
        return False


def terminal_size() -> tuple[int, int] | None:
    """Rows and columns, if input and output are both a terminal."""
    return termios.tcgetwinsize(1) if os.isatty(0) and os.isatty(1) and not _in_background() else None


@contextlib.contextmanager
def handling(handler: Callable[[int], object], *numbers: signal.Signals) -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        for number in numbers:
            previous = signal.signal(number, lambda received, _: handler(received))
            stack.callback(signal.signal, number, previous)
        yield


def leave(number: int) -> None:
    """Exits as the signal would, but lets the terminal be restored."""
    sys.exit(128 + number)


def _in_thread(action: Callable[[], None]) -> None:
    """For signal handlers, which may run while the main thread is in the middle of sending."""
    threading.Thread(target=action, daemon=True).start()


@contextlib.contextmanager
def _raw(command: Command) -> Iterator[None]:
    def resize() -> None:
        with resizing, contextlib.suppress(termios.error):
            command.resize(*termios.tcgetwinsize(1))

    modes, resizing = termios.tcgetattr(0), threading.Lock()
    try:
        tty.setraw(0, termios.TCSADRAIN)
        with handling(lambda _: _in_thread(resize), signal.SIGWINCH):
            resize()  # it may have changed since the command was asked for
            yield
    finally:
        with contextlib.suppress(termios.error):  # the terminal may be gone
            # After a lost connection, unread input was meant for the sandbox and must not reach this shell.
            when = termios.TCSAFLUSH if command.exit_code is None else termios.TCSADRAIN
            termios.tcsetattr(0, when, modes)


def _passing_signals(command: Command) -> contextlib.AbstractContextManager[None]:
    passed = set[int]()

    def pass_on(number: int) -> None:
        if number in passed:
            leave(number)  # which hangs up on the command
        passed.add(number)
        _in_thread(lambda: command.send_signal(number))

    return handling(pass_on, signal.SIGINT, signal.SIGTERM)


@contextlib.contextmanager
def _feeding(command: Command) -> Iterator[None]:
    """Sends stdin to the command. It stops reading on exit, so that a later command gets every key."""
    stopped, stop = os.pipe()

    def typed() -> Iterator[bytes]:
        with os.fdopen(stopped, "rb"):
            while stopped not in select.select([0, stopped], [], [])[0]:
                if not (data := os.read(0, _READ_SIZE)):
                    return
                yield data
        raise UnreachableError  # half of the input must not pass for the whole

    with os.fdopen(stop, "wb"):
        command.feed(b"" if sys.stdin is None or _in_background() else typed())
        yield


@contextlib.contextmanager
def writer(sink: BinaryIO) -> Iterator[Callable[[bytes], None]]:
    """Filters escape sequences for a terminal. A pipe or a file gets every byte as it is."""
    escapes = EscapeFilter() if sink.isatty() else None

    def write(data: bytes) -> None:
        sink.write(escapes.feed(data) if escapes else data)
        sink.flush()

    try:
        yield write
    finally:
        if escapes:
            with contextlib.suppress(OSError):
                os.write(sink.fileno(), escapes.undoing())


def attach(command: Command, *, has_terminal: bool) -> int:
    """Returns the command's exit code. However it ends, the terminal is left as it was found."""
    with (
        command,
        handling(leave, signal.SIGHUP, signal.SIGQUIT, signal.SIGINT, signal.SIGTERM),
        _raw(command) if has_terminal else _passing_signals(command),
        writer(sys.stdout.buffer) as stdout,
        writer(sys.stderr.buffer) as stderr,
        _feeding(command),
    ):
        for stream, data in command:
            (stdout if stream == "stdout" else stderr)(data)
    assert command.exit_code is not None
    return command.exit_code
