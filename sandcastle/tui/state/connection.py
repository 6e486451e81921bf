"""The way to one sandbox, found again whenever it is lost."""

import contextlib
import functools
import threading
import time
from collections.abc import Callable
from typing import Any

from host_agent.api.base import Call, Reply
from sandcastle.api.sandbox import Sandbox
from sandcastle.base.errors import SandcastleError
from sandcastle.base.reporter import Reporter
from sandcastle.client.channel import Channel
from sandcastle.client.control import Control
from sandcastle.hosts.registry import host_of
from sandcastle.state import records
from sandcastle.state.records import Record
from sandcastle.tui.state.background import Background

RETRY_SECONDS = 1
_STATUS_SECONDS = 15


class Connection:
    def __init__(self, record: Record, background: Background) -> None:
        self.record = record
        self.background = background
        self.control: Control | None = None
        self.closed = False
        self._news = threading.Condition()
        self._doubted = threading.Event()

    def sandbox(self, reporter: Reporter = Reporter()) -> Sandbox:
        return Sandbox(self.record, reporter)

    def keep(self, tell: Callable[[dict[str, Any]], None]) -> None:
        """Runs until it is closed. `tell` gets each `Sandbox.status`, on the event loop."""
        while not self.closed:
            self._doubted.clear()
            try:
                status = dict(self.sandbox().status())
                record = records.load(self.record.id)
            except (SandcastleError, OSError):
                status, record = {"state": "unreachable"}, self.record
            port = record.port if status["state"] == "running" else None
            with self._news:
                self.control = Control(host_of(record), port, record.token) if port else None
                self._news.notify_all()
            self.background.post(functools.partial(tell, status))
            self._doubted.wait(3 * RETRY_SECONDS if status["state"] == "unreachable" else _STATUS_SECONDS)

    def refresh_status(self) -> None:
        """Have the status read again now."""
        self._doubted.set()

    def retry(self, use: Callable[[Control], object], until: Callable[[], bool] = lambda: False) -> None:
        """Calls `use` whenever the sandbox can be reached, until it returns without an error."""
        while True:
            with self._news:
                self._news.wait_for(lambda: self.control or self.closed)
                control = self.control
            if self.closed or until() or not control:
                return
            with contextlib.suppress(SandcastleError, OSError):
                use(control)
                return
            if until():
                return
            self.refresh_status()
            time.sleep(RETRY_SECONDS)

    def close(self) -> None:
        with self._news:
            self.closed = True
            self._news.notify_all()
        self.refresh_status()


class Subscription[R: Reply]:
    """Hands a streaming call's replies to the event loop, and calls again after a lost link."""

    def __init__(
        self, connection: Connection, call: Callable[[], Call], reply: type[R], take: Callable[[R], None]
    ) -> None:
        self._connection, self._call, self._reply, self._take = connection, call, reply, take
        self._channel: Channel | None = None
        self._closed = False
        connection.background.run(lambda: connection.retry(self._read, until=lambda: self._closed))

    def _read(self, control: Control) -> None:
        with contextlib.closing(control.open(self._call())) as self._channel:
            while not self._closed:
                reply = self._reply.model_validate_json(self._channel.receive()[1])
                self._connection.background.post(functools.partial(self._take, reply))

    def close(self) -> None:
        self._closed = True
        if channel := self._channel:
            self._connection.background.run(channel.close)
