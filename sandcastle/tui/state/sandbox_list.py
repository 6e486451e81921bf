"""Every sandbox on this laptop's books, whichever command made it, and the one that is chosen."""

import functools
import threading
from pathlib import Path

from host_agent.api.agent_settings import AgentName
from sandcastle.api.repositories import repository_at
from sandcastle.base.errors import SandcastleError
from sandcastle.config.user import load_user_config
from sandcastle.state import records
from sandcastle.state.records import Record
from sandcastle.state.repository import Repository
from sandcastle.tui.state.background import Background
from sandcastle.tui.state.sandbox import Alert, Box

_POLL_SECONDS = 1


class Fleet:
    def __init__(self, background: Background, alert: Alert, folder: Path, wanted: str | None) -> None:
        self.boxes: dict[str, Box] = {}
        self.chosen: Box | None = None
        self.loaded = False
        self.repository: Repository | None = None
        """The one that the TUI was opened in."""
        self._background, self._alert, self._wanted = background, alert, wanted
        self._agent: AgentName | None = None
        self._closed = threading.Event()
        background.run(lambda: self._follow(folder))

    def _follow(self, folder: Path) -> None:
        self.repository = repository_at(folder)
        known, complaint = None, ""
        while not self._closed.is_set():
            try:
                if (found := records.load_all()) != known:
                    known = found
                    try:
                        self._agent = load_user_config().agents.default
                    finally:  # a mistake in the config hides no sandbox
                        self._background.post(functools.partial(self._take, found))
            except SandcastleError as error:
                if str(error) != complaint:
                    complaint = str(error)
                    self._background.post(functools.partial(self._background.complain, complaint))
            self._closed.wait(_POLL_SECONDS)

    def _take(self, found: list[Record]) -> None:
        if self._closed.is_set():
            return
        here = self.repository.git_folder if self.repository else None
        before, self.boxes, self.loaded = self.boxes, {}, True
        for record in sorted(found, key=lambda each: (each.repository != here, each.repository)):
            box = before.pop(record.id, None) or Box(record, self._background, self._alert, self._agent)
            if box.link.record != record:
                box.link.record = record
                box.link.doubt()
            self.boxes[record.id] = box
        for gone in before.values():
            gone.close()
        if wanted := self.boxes.get(self._wanted or ""):
            self.chosen, self._wanted = wanted, None
        elif self.chosen not in self.boxes.values():
            known = (box.link.record for box in self.boxes.values())
            best = max(
                known, key=lambda r: (r.repository == here, r.state == "running", r.created), default=None
            )
            self.chosen = self.boxes[best.id] if best else None

    def choose(self, sandbox_id: str) -> None:
        """One that has only just been made is chosen when it appears."""
        self.chosen = self.boxes.get(sandbox_id, self.chosen)
        self._wanted = None if sandbox_id in self.boxes else sandbox_id
        self._background.changed()

    def close(self) -> None:
        self._closed.set()
        for box in self.boxes.values():
            box.close()
