"""All of this laptop's sandboxes, whichever command created them, and the one that is selected."""

import functools
import threading
from pathlib import Path

from sandcastle.api.agents import AgentName
from sandcastle.api.login import configured_agent
from sandcastle.api.lookup import Record, Repository, all_records, repository_at
from sandcastle.base.errors import SandcastleError
from sandcastle.tui.state.background import Background
from sandcastle.tui.state.sandbox import Alert, SandboxState

_POLL_SECONDS = 1


class SandboxList:
    def __init__(self, background: Background, alert: Alert, folder: Path, requested: str | None) -> None:
        self.by_id: dict[str, SandboxState] = {}
        self.selected: SandboxState | None = None
        self.loaded = False
        self.repository: Repository | None = None
        """The repository that the TUI was opened in."""
        self._background, self._alert, self._pending_id = background, alert, requested
        self._agent: AgentName | None = None
        self._closed = threading.Event()
        background.run(lambda: self._follow(folder))

    def _follow(self, folder: Path) -> None:
        self.repository = repository_at(folder)
        known, last_error = None, ""
        while not self._closed.is_set():
            try:
                if (found := all_records()) != known:
                    known = found
                    try:
                        self._agent = configured_agent()
                    finally:  # the sandboxes are listed even if the config is invalid
                        self._background.post(functools.partial(self._on_records, found))
            except SandcastleError as error:
                if str(error) != last_error:
                    last_error = str(error)
                    self._background.post(functools.partial(self._background.show_error, last_error))
            self._closed.wait(_POLL_SECONDS)

    def _on_records(self, found: list[Record]) -> None:
        if self._closed.is_set():
            return
        here = self.repository.git_folder if self.repository else None
        before, self.by_id, self.loaded = self.by_id, {}, True
        for record in sorted(found, key=lambda each: (each.repository != here, each.repository)):
            sandbox = before.pop(record.id, None) or SandboxState(
                record, self._background, self._alert, self._agent
            )
            if sandbox.connection.record != record:
                sandbox.connection.record = record
                sandbox.connection.refresh_status()
            self.by_id[record.id] = sandbox
        for gone in before.values():
            gone.close()
        if requested := self.by_id.get(self._pending_id or ""):
            self.selected, self._pending_id = requested, None
        elif self.selected not in self.by_id.values():
            known = (sandbox.connection.record for sandbox in self.by_id.values())
            best = max(
                known, key=lambda r: (r.repository == here, r.state == "running", r.created), default=None
            )
            self.selected = self.by_id[best.id] if best else None

    def select(self, sandbox_id: str) -> None:
        """A sandbox that is not listed yet is selected when it appears."""
        self.selected = self.by_id.get(sandbox_id, self.selected)
        self._pending_id = None if sandbox_id in self.by_id else sandbox_id
        self._background.changed()

    def close(self) -> None:
        self._closed.set()
        for sandbox in self.by_id.values():
            sandbox.close()
