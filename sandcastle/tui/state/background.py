"""Runs the synchronous API in threads, and passes its results to the event loop."""

import asyncio
import contextlib
import functools
import threading
import time
from collections import deque
from collections.abc import Callable
from typing import Any, NoReturn

from sandcastle.api.live import LiveSandbox, Subscription
from sandcastle.api.lookup import Record
from sandcastle.base.errors import SandcastleError
from sandcastle.base.reporter import Reporter

AWAY_SECONDS = 600
"""After this long without input, the TUI stops the activity that would keep a sandbox from going idle."""
_FRAME_SECONDS = 1 / 30
_MAX_WAITING = 64


class Background:
    def __init__(self, show_error: Callable[[str], object]) -> None:
        self.show_error = show_error
        self._loop = asyncio.get_running_loop()
        self._redraw_needed = asyncio.Event()
        self._waiting = deque[Callable[[], object]]()
        self._free_slots = threading.Semaphore(_MAX_WAITING)
        self._last_input = time.monotonic()

    @property
    def user_away(self) -> bool:
        return time.monotonic() - self._last_input > AWAY_SECONDS

    def note_input(self) -> None:
        if self.user_away:
            self.changed()
        self._last_input = time.monotonic()

    def changed(self) -> None:
        """Request a redraw. May be called from any thread."""
        if not self._redraw_needed.is_set():
            with contextlib.suppress(RuntimeError):  # the TUI has closed
                self._loop.call_soon_threadsafe(self._redraw_needed.set)

    def post(self, change: Callable[[], object]) -> None:
        """Run `change` on the event loop. Blocks the calling thread while too many changes are queued."""
        self._free_slots.acquire()
        self._waiting.append(change)
        self.changed()

    def run[T](
        self,
        work: Callable[[], T],
        then: Callable[[T], object] = lambda _: None,
        failed: Callable[[str], object] | None = None,
    ) -> threading.Thread:
        """Run `work` in a daemon thread, and afterwards `then` or `failed` on the event loop."""

        def attempt() -> None:
            try:
                result = work()
            except (SandcastleError, OSError) as error:
                message = str(error)
                self.post(lambda: (failed or self.show_error)(message))
            except Exception as error:
                bug = error
                self.post(lambda: _raise(bug))
            else:
                self.post(lambda: then(result))

        thread = threading.Thread(target=attempt, daemon=True)
        thread.start()
        return thread

    async def serve(self, redraw: Callable[[], None]) -> NoReturn:
        """Apply posted changes, and redraw at most once per frame."""
        while True:
            await self._redraw_needed.wait()
            self._redraw_needed.clear()
            for _ in range(len(self._waiting)):
                self._waiting.popleft()()
                self._free_slots.release()
                await asyncio.sleep(0)
            redraw()
            await asyncio.sleep(_FRAME_SECONDS)


class Connection(LiveSandbox):
    """A `LiveSandbox` whose status and subscriptions are delivered on the event loop."""

    def __init__(self, record: Record, background: Background) -> None:
        super().__init__(record)
        self.background = background

    def start(self, on_status: Callable[[dict[str, Any]], None]) -> None:
        self.background.run(lambda: self.monitor(self._on_event_loop(on_status)))

    def subscribe[R](
        self, subscription: Subscription[R], on_reply: Callable[[R], None]
    ) -> Callable[[], object]:
        """Returns a function that ends the subscription."""
        self.background.run(lambda: subscription.run(self._on_event_loop(on_reply)))
        return lambda: self.background.run(subscription.close)

    def _on_event_loop[T](self, callback: Callable[[T], None]) -> Callable[[T], None]:
        return lambda value: self.background.post(functools.partial(callback, value))


class ToastReporter(Reporter):
    """Shows each note as a toast."""

    def __init__(self, background: Background) -> None:
        self._background = background

    def note(self, text: str) -> None:
        self._background.post(lambda: self._background.show_error(text))


def _raise(error: Exception) -> NoReturn:
    raise error
