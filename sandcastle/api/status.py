"""Reads a sandbox's state and what it has spent. `sc ls` loads this without the rest of the API."""

import contextlib
from concurrent.futures import ThreadPoolExecutor
from typing import Any, cast

from host_agent.api.lease import GetLease, LeaseReport
from sandcastle.base.errors import SandcastleError
from sandcastle.base.reporter import Reporter
from sandcastle.base.types import Status
from sandcastle.client.control import Control
from sandcastle.connect import connection
from sandcastle.hosts import spending
from sandcastle.hosts.registry import host_of
from sandcastle.state import records
from sandcastle.state.records import Record
from sandcastle.state.repository import Repository

__all__ = ["all_statuses", "status_of"]


def all_statuses(reporter: Reporter, repository: Repository | None = None) -> list[Status]:
    """Of one repository's sandboxes, or of all. One that cannot be read is left out, with a note."""

    def read(record: Record) -> Status | None:
        try:
            return status_of(records.load(record.id))
        except (SandcastleError, OSError) as error:
            if any(each.id == record.id for each in records.load_all()):  # not just removed
                reporter.note(f"{record.name} ({record.repo_name}) cannot be listed: {error}")
            return None

    listed = records.sandboxes_of(repository) if repository else records.load_all()
    with ThreadPoolExecutor(16) as pool:  # a host that does not answer must not hold up the others
        return [status for status in pool.map(read, listed) if status]


def status_of(record: Record) -> Status:
    state = connection.state_of(record)
    status = {
        "name": record.name,
        "repo": record.repo_name,
        "state": state,
        "agent": record.agent,
        "branch": record.branch,
        "host": host_of(record).label,
        "runtime": record.runtime,
        "path": str(record.working_tree),
        "created": record.created.isoformat(timespec="seconds"),
        **lease_status(record, state),
    }
    return cast(Status, status)


def lease_status(record: Record, state: str) -> dict[str, Any]:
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
