"""Appends to the audit log, which is outside the sandbox. What cannot be recorded must not happen."""

import asyncio
import json
import os
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NoReturn

from host_agent.api.audit import FORMAT, FollowLog, chain_hash
from host_agent.api.wire import Frame
from host_agent.control import Caller
from host_agent.errors import HostError
from host_agent.policy.decision import Decision

_MAX_TEXT = 1000
_TAIL = 256 * 1024


class LogUnavailableError(HostError):
    pass


class AuditLog:
    def __init__(self, path: Path, limit_mb: int) -> None:
        self._fd = os.open(path, os.O_RDWR | os.O_APPEND | os.O_CREAT, 0o600)
        self._limit_mb = limit_mb
        self._grown = asyncio.Event()
        size = os.fstat(self._fd).st_size
        *lines, torn = os.pread(self._fd, _TAIL, max(0, size - _TAIL)).split(b"\n")
        self._size = size - len(torn)
        os.ftruncate(self._fd, self._size)  # a power cut can leave half a record
        last: Any = json.loads(lines[-1]) if lines else {"id": 0, "hash": ""}
        self._id: int = last["id"]
        self._hash: str = last["hash"]

    @property
    def has_room(self) -> bool:
        return self._size < self._limit_mb * 2**20

    def record(self, kind: str, domain: str, decision: Decision, **details: Any) -> int:
        """Returns the record's id. Empty details are left out."""
        if not self.has_room:
            raise LogUnavailableError(
                f"the audit log has reached {self._limit_mb} MB. "
                "Raise `log_mb` under [resources] in .sc/config.toml, then `sc stop` and `sc start`."
            )
        details = {"reason": decision.reason, "missing_rule": decision.missing_rule, **details}
        entry = {
            "format": FORMAT,
            "id": self._id + 1,
            "time": datetime.now(UTC).isoformat(timespec="milliseconds"),
            "kind": kind,
            "domain": domain[:_MAX_TEXT],
            "verdict": decision.verdict,
            **{
                key: item[:_MAX_TEXT] if isinstance(item, str) else item
                for key, item in details.items()
                if item
            },
        }
        digest = chain_hash(self._hash, entry)
        line = json.dumps(entry | {"hash": digest}).encode() + b"\n"
        try:
            if os.write(self._fd, line) < len(line):
                os.ftruncate(self._fd, self._size)
                raise OSError("the disk is full")
        except OSError as error:
            raise LogUnavailableError(f"the audit log cannot be written: {error}") from None
        self._id, self._hash, self._size = self._id + 1, digest, self._size + len(line)
        self._grown.set()
        return self._id

    async def follow(self, call: FollowLog, caller: Caller) -> NoReturn:
        offset = call.offset
        while True:
            while data := os.pread(self._fd, _TAIL, offset):
                offset += len(data)
                await caller.send(Frame.STDOUT, data)
            self._grown.clear()
            await self._grown.wait()
