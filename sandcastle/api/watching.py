"""Lets a reporter that can ask a person show a sandbox's held requests while other work goes on."""

import contextlib
from typing import Protocol, runtime_checkable

from sandcastle.api.approvals import HeldRequests
from sandcastle.base.reporter import Reporter
from sandcastle.client.control import Control
from sandcastle.state.records import Record


@runtime_checkable
class Watcher(Protocol):
    """A reporter that can show held requests to a person while other work goes on."""

    def watching(self, held: HeldRequests) -> contextlib.AbstractContextManager[None]: ...


def watching(reporter: Reporter, record: Record, control: Control) -> contextlib.AbstractContextManager[None]:
    """Shows the sandbox's held requests during the block, if the reporter can."""
    if isinstance(reporter, Watcher):
        return reporter.watching(HeldRequests(record, control))
    return contextlib.nullcontext()
