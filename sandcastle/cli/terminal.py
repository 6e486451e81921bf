"""Joins this process's stdin, stdout and stderr to a command in a sandbox."""

import contextlib
import os
import signal
import sys
import termios
import threading
import tty
from collections.abc import Iterator

from sandcastle.command import Command


def terminal_size() -> tuple[int, int] | None:
    """Rows and columns, if input and output are both a terminal."""
    return termios.tcgetwinsize(1) if os.isatty(0) and os.isatty(1) else None


def terminal_variables() -> dict[str, str]:
    return {"TERM": "xterm-256color", "COLORTERM": "truecolor"}


@contextlib.contextmanager
def _raw(command: Command) -> Iterator[None]:
    modes = termios.tcgetattr(0)
    resize = lambda: command.resize(*termios.tcgetwinsize(1))  # noqa: E731
    signal.signal(signal.SIGWINCH, lambda *_: threading.Thread(target=resize, daemon=True).start())
    tty.setraw(0, termios.TCSADRAIN)
    try:
        yield
    finally:
        termios.tcsetattr(0, termios.TCSADRAIN, modes)


def attach(command: Command, *, has_terminal: bool) -> int:
    """Returns its exit code."""

    def pass_signal(number: int, _: object) -> None:
        signal.signal(number, signal.SIG_DFL)  # a second one ends us, and hangs up on the command
        threading.Thread(target=command.send_signal, args=(number,), daemon=True).start()

    with command, _raw(command) if has_terminal else contextlib.nullcontext():
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, pass_signal)
        command.feed(iter(lambda: os.read(0, 256 * 1024), b""))
        for stream, data in command:
            sink = sys.stdout.buffer if stream == "stdout" else sys.stderr.buffer
            sink.write(data)
            sink.flush()
    assert command.exit_code is not None
    return command.exit_code
