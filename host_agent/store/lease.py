"""What a lease keeps on the host: the sandbox's spending, and its deadline for `infra/watchdog.py`."""

import contextlib
import json
import time
from pathlib import Path

from host_agent.api.lease import Spending
from host_agent.store.layout import AUDIT_LOG, Layout
from host_agent.util.files import write_atomically


def set_deadline(layout: Layout, seconds: float) -> None:
    """Keeps the watchdog from stopping the sandbox for this long."""
    write_atomically(layout.volatile / "deadline", str(int(time.time() + seconds)))


def count_running(layout: Layout) -> int:
    """How many sandboxes share the host just now."""
    return max(1, len(list(layout.volatile.parent.glob("*/deadline"))))


def end_run(layout: Layout) -> None:
    for name in ("deadline", "lease-run.json"):
        (layout.volatile / name).unlink(missing_ok=True)


class SpendingFile:
    """What the sandbox has spent, kept in `spending.json`."""

    def __init__(self, layout: Layout) -> None:
        self._file = layout.root / "spending.json"
        self.repair: str | None = None
        """A note for the audit log, if the file had to be rebuilt."""
        try:
            last = Spending.model_validate_json(self._file.read_bytes())
        except (FileNotFoundError, ValueError):
            last = self._rebuild(layout.root / AUDIT_LOG)
        # Calls that were in progress at a crash count at their highest possible cost.
        self.spent = last.model_copy(update={"models": last.models + last.in_flight, "in_flight": 0})
        self.unlogged = last.in_flight
        """What was just added for those calls. The budget gate logs it, so that reports agree."""

    def _rebuild(self, log: Path) -> Spending:
        found = _spending_in(log)
        if not (found.total or self._file.exists()):  # a new sandbox
            return found
        self.repair = f"{self._file} was lost or damaged, so its spending was added up again from this log"
        return found.model_copy(update={"rebuilt_from": str(log)})

    def add(self, **amounts: float) -> None:
        self.set(**{name: getattr(self.spent, name) + amount for name, amount in amounts.items()})

    def set(self, **values: object) -> None:
        self.spent = self.spent.model_copy(update=values)

    def save(self) -> None:
        content = self.spent.model_dump_json().encode()
        try:
            write_atomically(self._file, content)
        except OSError:
            # On a full disk the file's own block can still be rewritten. Failing that, memory has it.
            with contextlib.suppress(OSError), self._file.open("r+b", buffering=0) as file:
                file.write(content.ljust(self._file.stat().st_size))


def _spending_in(log: Path) -> Spending:
    host, models, unpriced_calls = 0.0, 0.0, 0
    with contextlib.suppress(FileNotFoundError), log.open("rb") as lines:
        for line in lines:
            if b'"dollars"' not in line:
                continue
            with contextlib.suppress(ValueError, KeyError, TypeError):
                record = json.loads(line)
                if record["kind"] == "host":  # each gives the total so far
                    host = max(host, record["dollars"])
                else:
                    models += record["dollars"]
                    unpriced_calls += 1 if record.get("unpriced") else 0
    return Spending(host=host, models=models, unpriced_calls=unpriced_calls)
