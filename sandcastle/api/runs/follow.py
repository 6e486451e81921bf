"""Streams a run's output to a listener, and ends its command on a timeout or cancellation."""

import contextlib
import math
import queue
import signal
import threading
import time
from collections.abc import Callable

from sandcastle.api.runs.events import Output, Progress, ProgressFilter
from sandcastle.client.command import Command

GRACE_SECONDS = 3
"""Between the signal that asks a command to end and the kill."""
_POLL_SECONDS = 0.1

type Listener = Callable[[Output | Progress], object]


class Follower:
    """Reads in a thread, so that an interrupt here never lands in the middle of a frame."""

    def __init__(self, command: Command, listener: Listener) -> None:
        self._command = command
        self._listener = listener
        self._pieces = queue.Queue[Output | Exception | None](maxsize=16)
        self._filters = {"stdout": ProgressFilter("stdout"), "stderr": ProgressFilter("stderr")}
        self._ended = False
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def _read(self) -> None:
        try:
            for stream, data in self._command:
                self._pieces.put(Output(stream, data))
            self._pieces.put(None)
        except Exception as error:
            self._pieces.put(error)

    def follow(self, seconds: float | None, cancel: threading.Event | None = None) -> bool:
        """False if time ran out, or it was cancelled, before the command ended."""
        deadline = time.monotonic() + (seconds or math.inf)
        while not self._ended:
            is_over = time.monotonic() > deadline or (cancel and cancel.is_set())
            if is_over and self._command.exit_code is None:
                return False
            try:
                self._take(self._pieces.get(timeout=_POLL_SECONDS))
            except queue.Empty:
                continue
        return True

    def _take(self, piece: Output | Exception | None) -> None:
        if isinstance(piece, Output):
            events = list(self._filters[piece.stream].feed(piece.data))
        else:
            self._ended = True
            events = [event for each in self._filters.values() for event in each.end()]
        for event in events:
            self._listener(event)
        if isinstance(piece, Exception):
            raise piece

    def end(self, number: signal.Signals) -> None:
        for each in (number, signal.SIGKILL):
            # In a thread, since it queues behind input that the command does not read.
            threading.Thread(target=self._command.send_signal, args=(each,), daemon=True).start()
            if self.follow(GRACE_SECONDS):
                return

    def drain(self) -> None:
        """Call it after closing the command. It empties the queue, so that the reading thread can exit."""
        while self._reader.is_alive():
            with contextlib.suppress(queue.Empty):
                self._pieces.get_nowait()
            self._reader.join(0.005)
