"""What a sandbox has spent over its whole life. It is kept on the host's disk."""

import contextlib

from host_agent.api.files import write_atomically
from host_agent.api.lease import Spending
from host_agent.layout import Layout


class Ledger:
    def __init__(self, layout: Layout) -> None:
        self._file = layout.root / "spending.json"
        last = Spending.model_validate_json(self._file.read_bytes()) if self._file.exists() else Spending()
        # Calls that were in progress at a crash count at their worst.
        self.spent = last.model_copy(update={"models": last.models + last.in_flight, "in_flight": 0})
        self.unlogged = last.in_flight
        """What was just added for those calls. The budget gate logs it, so that reports agree."""

    def add(self, **amounts: float) -> None:
        self.set(**{name: getattr(self.spent, name) + amount for name, amount in amounts.items()})

    def set(self, **values: object) -> None:
        self.spent = self.spent.model_copy(update=values)

    def save(self) -> None:
        with contextlib.suppress(OSError):  # on a full disk the limits still hold, from memory
            write_atomically(self._file, self.spent.model_dump_json())
