"""Lets a reporter that can ask a person show a sandbox's held requests while other work goes on."""

import contextlib
import inspect

from sandcastle.base.reporter import Reporter
from sandcastle.connect import connection
from sandcastle.state import records
from sandcastle.state.records import Record


def watching(reporter: Reporter, record: Record) -> contextlib.AbstractContextManager[None]:
    if not (watch := getattr(reporter, "watching", None)):
        return contextlib.nullcontext()
    record = records.load(record.id)
    takes_control = len(inspect.signature(watch).parameters) > 1
    watched: contextlib.AbstractContextManager[None] = (
        watch(record, connection.connect(record)) if takes_control else watch(record)
    )
    return watched
