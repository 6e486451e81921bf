"""Appends to the audit log, which is outside the sandbox. What cannot be recorded must not happen."""

import asyncio
import contextlib
import json
import os
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NoReturn

from host_agent.api.audit import FollowLog, RecordChanges
from host_agent.api.base import Done, Frame
from host_agent.control.server import Caller
from host_agent.policy.decision import Decision
from host_agent.util.audit_format import (
    FORMAT,
    Link,
    head_line,
    head_path,
    last_record,
    link_of,
    read_after,
    read_head,
    seal,
)
from host_agent.util.errors import HostError
from host_agent.util.files import write_atomically

_MAX_TEXT = 1000


class LogUnavailableError(HostError):
    pass


class AuditLog:
    def __init__(self, path: Path, limit_mb: int) -> None:
        self._path = path
        self._name = os.fsencode(path)
        self._limit_mb = limit_mb
        self._grown = asyncio.Event()
        self._last = Link()
        self._unwritten = 0
        self._said_full = False
        self._open()

    def _open(self) -> None:
        line, self._size = last_record(self._path)
        # Going on from the head keeps a cut-off end in view, as a hole in the ids.
        known = self._last, read_head(self._path) or Link(), link_of(line) or Link()
        self._last = max(known, key=lambda link: link.id)
        write_atomically(head_path(self._path), head_line(self._last))
        self._path.touch(0o600)
        self._files = self._path.open("ab", buffering=0), head_path(self._path).open("r+b", buffering=0)
        self._fd, self._head_fd = (file.fileno() for file in self._files)
        os.ftruncate(self._fd, self._size)  # a power cut can leave half a record
        self._inode = os.fstat(self._fd).st_ino

    def _reopen_if_changed(self) -> None:
        """Records written to a file that has been moved, replaced or deleted would be lost."""
        try:
            found = os.stat(self._name)  # noqa: PTH116 - this runs for each request
            if found.st_ino == self._inode and found.st_size == self._size:
                return
        except FileNotFoundError:
            pass
        self._open()

    @property
    def has_room(self) -> bool:
        return self._size < self._limit_mb * 2**20

    def record(self, kind: str, domain: str, decision: Decision, **details: Any) -> int:
        """Returns the record's id. Empty details are left out."""
        try:
            if self.has_room:
                return self._append(kind, domain, decision, details)
            full = f"the audit log has reached {self._limit_mb} MB"
            if not self._said_full:
                self._append("log", "", Decision("deny", f"{full}, so requests are refused unrecorded"), {})
                self._said_full = True
        except OSError as error:
            self._unwritten += 1
            raise LogUnavailableError(f"the audit log cannot be written: {error.strerror}") from None
        raise LogUnavailableError(
            f"{full}. Raise `log_mb` under [resources] in .sc/config.toml, then `sc stop` and `sc start`."
        )

    def note(self, kind: str, domain: str, decision: Decision, **details: Any) -> None:
        """For what has happened already. If it cannot be written, the next record that can be says so."""
        with contextlib.suppress(LogUnavailableError):
            self.record(kind, domain, decision, **details)

    def _append(self, kind: str, domain: str, decision: Decision, details: dict[str, Any]) -> int:
        self._reopen_if_changed()
        entry = {
            "format": FORMAT,
            "id": self._last.id + 1,
            "time": datetime.now(UTC).isoformat(timespec="milliseconds"),
            "kind": kind,
            "domain": domain[:_MAX_TEXT],
            "verdict": decision.verdict,
            "reason": decision.reason[:_MAX_TEXT],
        }
        details = {"missing_rule": decision.missing_rule, **details, "unwritten": self._unwritten}
        for key, item in details.items():
            if item:
                entry[key] = item[:_MAX_TEXT] if isinstance(item, str) else item
        line, digest = seal(self._last.hash, entry)
        if os.write(self._fd, line) < len(line):
            os.ftruncate(self._fd, self._size)
            raise OSError(0, "the disk is full")
        self._last, self._size, self._unwritten = Link(self._last.id + 1, digest), self._size + len(line), 0
        os.pwrite(self._head_fd, head_line(self._last), 0)
        self._grown.set()
        return self._last.id

    async def record_changes(self, call: RecordChanges, caller: Caller) -> Done:
        account = {key: value for key, value in call.model_dump().items() if value}
        last = json.loads(last_record(self._path)[0] or "{}")
        if account != {key: last[key] for key in RecordChanges.model_fields if key in last}:
            self.record("changes", "", Decision("allow", "the sandbox's own account of its clone"), **account)
        return Done()

    async def follow(self, call: FollowLog, caller: Caller) -> NoReturn:
        after = call.after
        while True:
            for data in read_after(self._path, after):
                await caller.send(Frame.STDOUT, data)
            after = self._last.id
            self._grown.clear()
            await self._grown.wait()
