"""A process that outlives the one that started it, and is found again through a file."""

import contextlib
import ctypes
import os
import select
import signal
from pathlib import Path
from typing import IO

_WIDTH = 80
_PIDFD_OPEN = 434
"""The same on every architecture. A Python built for old kernels, as conda's is, has no `os.pidfd_open`."""


def open_process(pid: int) -> IO[str]:
    """A handle that becomes readable when the process ends."""
    if (fd := ctypes.CDLL(None, use_errno=True).syscall(_PIDFD_OPEN, pid, 0)) < 0:
        raise OSError(ctypes.get_errno(), f"Cannot watch process {pid}")
    return os.fdopen(fd)


def signal_and_wait(pid: int, number: int, timeout: float | None) -> bool:
    """For a process that is not our child. Returns whether it is gone."""
    with contextlib.suppress(ProcessLookupError), open_process(pid) as handle:
        os.kill(pid, number)
        return bool(select.select([handle], [], [], timeout)[0])
    return True


def _identity(pid: int) -> str | None:
    """Unlike a bare pid, this is never reused, so it never matches another process."""
    try:
        state, *fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
    except (FileNotFoundError, ProcessLookupError):
        return None
    boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    return None if state == b"Z" else f"{pid} {int(fields[18])} {boot}"


class TrackedProcess:
    def __init__(self, file: Path) -> None:
        self._file = file

    def track(self, pid: int) -> None:
        # One small write in place, which needs no free space: a full disk must not stop a sandbox being read.
        with os.fdopen(os.open(self._file, os.O_WRONLY | os.O_CREAT, 0o600), "w") as file:
            file.write((_identity(pid) or "").ljust(_WIDTH))

    def pid(self) -> int | None:
        """None unless it is running."""
        identity = self._file.read_text("ascii", "replace").strip() if self._file.exists() else ""
        number = identity.partition(" ")[0]
        pid = int(number) if number.isdigit() else None
        return pid if pid and _identity(pid) == identity else None

    def forget(self) -> None:
        self._file.unlink(missing_ok=True)

    def wait(self, timeout: float) -> None:
        if pid := self.pid():
            signal_and_wait(pid, 0, timeout)

    def end(self, number: signal.Signals, timeout: float) -> bool:
        """Signal it and wait. Returns whether it is gone."""
        pid = self.pid()
        return not pid or signal_and_wait(pid, number, timeout)
