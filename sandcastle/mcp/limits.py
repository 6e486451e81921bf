"""The caller may ask for less time or money than the user allows, and later for the rest. Never for more."""

import math
from pathlib import Path

from host_agent.api.lease import Terms, span
from sandcastle.api import leases
from sandcastle.api.options import typed_limits
from sandcastle.base import storage
from sandcastle.base.errors import SandcastleError, UnreachableError
from sandcastle.base.paths import state_folder
from sandcastle.state import records
from sandcastle.state.records import Record


class _Spare(storage.Stored):
    """What the caller has left unused of the user's limits. None where the user set none."""

    seconds: float | None = 0
    dollars: float | None = 0
    lease: Terms
    """As the server left it. If it differs now, the user has set it, and nothing is spare."""


def _path(record: Record) -> Path:
    return state_folder("history", record.id) / "spare.json"


def _exceeds(wanted: float | None, limit: float | None) -> bool:
    """None is no limit."""
    return round(math.inf if wanted is None else wanted, 6) > round(math.inf if limit is None else limit, 6)


def is_looser(terms: Terms, than: Terms) -> bool:
    return terms.own_model_price != than.own_model_price or any(
        _exceeds(getattr(terms, key), getattr(than, key)) for key in ("idle_seconds", "ttl_seconds", "budget")
    )


def check_within(users: Terms, ttl: str | None, budget: float | str | None) -> None:
    seconds, dollars = typed_limits(ttl, budget)
    if users.ttl_seconds and seconds is not None and _exceeds(seconds or None, users.ttl_seconds):
        raise SandcastleError(f"The user's time limit is {span(users.ttl_seconds)}. Ask for that or less.")
    if users.budget and dollars is not None and _exceeds(dollars or None, users.budget):
        raise SandcastleError(f"The user's budget is ${users.budget:.2f}. Ask for that or less.")


def note_spare(record: Record, users: Terms) -> None:
    """Of a sandbox that the caller has just made."""
    lease = record.lease
    seconds = users.ttl_seconds and users.ttl_seconds - (lease.ttl_seconds or users.ttl_seconds)
    dollars = users.budget and users.budget - (lease.budget or users.budget)
    storage.save(_Spare(seconds=seconds, dollars=dollars, lease=lease), _path(record))


def extend_within(record: Record, ttl: str | None, budget: float | None) -> None:
    seconds, dollars = (each or 0 for each in typed_limits(ttl, budget))
    with records.busy(record, "spare"):
        record = records.load(record.id)
        spare = storage.load(_Spare, _path(record)) if _path(record).exists() else None
        if not spare or spare.lease != record.lease:
            spare = _Spare(lease=record.lease)
        # With no limit there is nothing to pass, and `extend` says so.
        if record.lease.ttl_seconds and _exceeds(seconds, spare.seconds):
            raise _beyond(record, span(spare.seconds or 0), f"--ttl {span(seconds).replace(' ', '')}")
        if record.lease.budget and _exceeds(dollars, spare.dollars):
            raise _beyond(record, f"${spare.dollars:.2f}", f"--budget {dollars:g}")
        _path(record).unlink(missing_ok=True)  # if this is cut short, nothing is given twice
        try:
            leases.extend(record, ttl, budget)
        except SandcastleError as error:
            if not isinstance(error, UnreachableError):
                storage.save(spare, _path(record))
            raise
        spare.seconds = spare.seconds and spare.seconds - seconds
        spare.dollars = spare.dollars and spare.dollars - dollars
        spare.lease = records.load(record.id).lease
        storage.save(spare, _path(record))


def _beyond(record: Record, left: str, flag: str) -> SandcastleError:
    return SandcastleError(
        f"That would pass the limit that the user set for {record.name}, which leaves {left} to add. "
        f"Tell the user, who can run: sc extend -s {record.name} {flag}"
    )
