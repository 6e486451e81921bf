"""The latest records of a sandbox's audit log, and its denials by domain."""

import contextlib
import threading
import time
from collections import deque
from dataclasses import dataclass
from typing import Any

from sandcastle.api.live import RETRY_SECONDS
from sandcastle.api.log import is_routine, refuses_a_domain
from sandcastle.base.errors import SandcastleError
from sandcastle.tui.state.background import Connection
from sandcastle.tui.state.view_state import ScrollPosition

MAX_DECISIONS = 2000
MAX_DOMAINS = 200


@dataclass(frozen=True)
class DeniedDomain:
    domain: str
    count: int
    reason: str
    missing_rule: str | None


class NetworkLog:
    """The log is read in a thread, since a long one is mostly skipped."""

    def __init__(self, connection: Connection) -> None:
        self.position = ScrollPosition()
        self.last_id = 0
        self._count = 0
        self._connection = connection
        self._following = False
        self._lock = threading.Lock()
        self._latest = deque[dict[str, Any]](maxlen=MAX_DECISIONS)
        self._denied: dict[str, DeniedDomain] = {}

    def follow(self) -> None:
        if not self._following:
            self._following = True
            self._connection.background.run(self._follow)

    def _follow(self) -> None:
        if not self._connection.connected:
            with contextlib.suppress(SandcastleError):
                self._read(follow=False)
        while not self._connection.closed:
            self._connection.retry(lambda: self._read(follow=True))
            time.sleep(RETRY_SECONDS)  # the sandbox had stopped, so the log ended

    def _read(self, *, follow: bool) -> None:
        for entry in self._connection.sandbox().log(follow=follow):
            if self._connection.closed:
                return
            self.add(dict(entry))
            self._connection.background.changed()

    def add(self, entry: dict[str, Any]) -> None:
        domain = entry["domain"]
        with self._lock:
            if entry["id"] <= self.last_id:
                return
            self.last_id = entry["id"]
            if is_routine(entry):
                return
            self._latest.append(entry)
            self._count += 1
            if refuses_a_domain(entry):
                count = self._denied[domain].count if domain in self._denied else 0
                self._denied[domain] = DeniedDomain(
                    domain, count + 1, entry["reason"], entry.get("missing_rule")
                )
                if len(self._denied) > MAX_DOMAINS:
                    del self._denied[next(iter(self._denied))]

    def forget(self, domain: str) -> None:
        with self._lock:
            self._denied.pop(domain, None)

    def denied(self) -> list[DeniedDomain]:
        """In the order of first denial, so that rows do not move under the cursor."""
        with self._lock:
            return list(self._denied.values())

    def latest(self) -> tuple[int, list[dict[str, Any]]]:
        """The number of older entries that were dropped, and the entries that are kept."""
        with self._lock:
            return self._count - len(self._latest), list(self._latest)
