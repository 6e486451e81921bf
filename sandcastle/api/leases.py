"""Reads what a sandbox has spent, and changes its time limit and budget."""

import contextlib
from collections.abc import Iterator
from typing import Any

from host_agent.api.lease import GetLease, LeaseReport, SetLimits, Terms, span
from sandcastle.base.errors import SandcastleError
from sandcastle.client.control import Control
from sandcastle.connect import connection
from sandcastle.hosts import spending
from sandcastle.hosts.registry import host_of
from sandcastle.state import records
from sandcastle.state.records import Record

__all__ = ["Terms", "extend", "locked", "span"]


@contextlib.contextmanager
def locked(record: Record, purpose: str) -> Iterator[Record]:
    """Holds one of the sandbox's locks, and yields its current record."""
    with records.busy(record, purpose):
        yield records.load(record.id)


def status(record: Record, state: str) -> dict[str, Any]:
    """The lease's keys of `Sandbox.status`."""
    host, report = host_of(record), None
    fetched = None  # used as it is, since a full disk may keep it from being remembered
    with contextlib.suppress(SandcastleError):
        if state == "running":
            record = records.load(record.id)  # its port may just have changed
            assert record.port
            report = Control(host, record.port, record.token).call(GetLease(), LeaseReport)
            fetched = report.spent
            spending.remember(record, fetched, final=False)
        elif state == "stopped" and not spending.is_final(record) and host.is_on():
            fetched = spending.fetch_final(host)
    spent = fetched or spending.last_known(record)
    stopped_for, warning = spent.stopped_for, report.warning if report else None
    if state == "stopped":
        warning = spent.stop_message
    if spent.rebuilt_from and not warning:
        warning = (
            f"Its spending.json was damaged, so its cost was added up again from {spent.rebuilt_from}. "
            "It lacks whatever had not been logged."
        )
    if loss := host.loss:
        stopped_for, warning = "terminated", loss
    return {
        "template": record.template,
        "seconds_left": None if not report or report.seconds_left is None else round(report.seconds_left),
        "idle_limit_seconds": record.lease.idle_seconds,
        "stopped_for": stopped_for if state == "stopped" else None,
        "warning": warning,
        "budget": record.lease.budget,
        "cost": round(spent.total, 4),
        "host_cost": round(spent.host, 4),
        "model_cost": round(spent.models, 4),
        "cost_is_current": bool(fetched)
        or state == "creating"
        or (state == "stopped" and spending.is_final(record)),
        "unpriced_calls": spent.unpriced_calls,
        "disk_cost_monthly": host.disk_share_monthly,
    }


def extend(record: Record, ttl: str | None, budget: float | str | None) -> None:
    from sandcastle.api.options import typed_limits

    seconds, dollars = typed_limits(ttl, budget)
    if not (seconds or dollars) or 0 in (seconds, dollars):
        raise SandcastleError("Say what to add, as in `sc extend --ttl 2h` or `sc extend --budget 5`.")
    with locked(record, "lease") as record:
        name, terms = record.name, record.lease
        if dollars and not terms.budget:
            raise SandcastleError(f"{name} has no budget to add to. To set one: sc start {name} --budget 5")
        if seconds and not terms.ttl_seconds:
            raise SandcastleError(f"{name} has no time limit to add to. To set one: sc start {name} --ttl 2h")
        control = connection.running(record)
        if seconds and not control:
            raise SandcastleError(f"{name} is stopped. `sc start {name}` gives it its full time again.")
        total = dollars and terms.budget and terms.budget + dollars
        if control:
            left = control.call(GetLease(), LeaseReport).seconds_left or 0
            control.call(SetLimits(seconds_left=seconds and left + seconds, budget=total), LeaseReport)
        if total:
            records.update(record, lease=terms.model_copy(update={"budget": total}))


def set_limits(record: Record, ttl: str | None, budget: float | str | None) -> None:
    """Replaces an existing sandbox's limits, now and for later starts."""
    from sandcastle.api.options import typed_limits

    seconds, dollars = typed_limits(ttl, budget)
    if seconds is None and dollars is None:
        return
    with locked(record, "lease") as record:
        if control := connection.running(record):
            control.call(SetLimits(seconds_left=seconds, budget=dollars), LeaseReport)
        given = {"ttl_seconds": seconds, "budget": dollars}
        changes = {key: value or None for key, value in given.items() if value is not None}
        records.update(record, lease=record.lease.model_copy(update=changes))
