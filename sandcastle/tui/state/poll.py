"""Something that a sandbox has to be asked for, again and again, while it is on the screen."""

import abc
import time

from sandcastle.client.control import Control
from sandcastle.tui.state.link import Link

_PAUSE_SECONDS = 1.5
_PAUSE_FACTOR = 5
"""The slower the answer, the more seldom it is asked for."""


class Poll[T](abc.ABC):
    def __init__(self, link: Link) -> None:
        self.value: T | None = None
        self.error = ""
        self._link = link
        self._reading = False

    @abc.abstractmethod
    def read(self, control: Control) -> T:
        """In a thread."""

    def refresh(self) -> None:
        """Each pause ends in a redraw, so a view that calls this when it is redrawn stays current."""
        if (control := self._link.control) and not self._reading:
            self._reading, began, background = True, time.monotonic(), self._link.background

            def rest(error: str) -> None:
                self.error = error
                pause = max(_PAUSE_SECONDS, (time.monotonic() - began) * _PAUSE_FACTOR * (not error))
                background.run(lambda: time.sleep(pause), self._wake)

            def take(value: T) -> None:
                self.value = value
                rest("")

            background.run(lambda: self.read(control), take, rest)

    def _wake(self, _: None) -> None:
        self._reading = False
