"""The laptop's copy of what a sandbox has spent, for when its host is off. It outlives the sandbox."""

from pathlib import Path

from host_agent.api.lease import Spending
from sandcastle import stored
from sandcastle.command import lines
from sandcastle.hosts.base import Host
from sandcastle.locations import state_folder
from sandcastle.records import Record
from sandcastle.reporter import Reporter


class _Copy(stored.Stored):
    spent: Spending = Spending()
    final_for_port: int | None = None
    """Set if it was read after a run had ended. Each run has a port of its own."""


def _path(record: Record) -> Path:
    return state_folder("history", record.id) / "spending.json"


def _load(record: Record) -> _Copy:
    return stored.load_cache(_Copy, _path(record)) or _Copy()


def last_known(record: Record) -> Spending:
    return _load(record).spent


def is_final(record: Record) -> bool:
    return record.port is not None and _load(record).final_for_port == record.port


def remember(record: Record, spent: Spending, *, final: bool) -> None:
    stored.save_cache(_Copy(spent=spent, final_for_port=record.port if final else None), _path(record))


def fetch_final(host: Host) -> Spending:
    """Of a stopped sandbox whose host is on."""
    *_, last = lines(host.agent_output(["spending", host.record.id], b"", Reporter()))
    spent = Spending.model_validate_json(last)
    remember(host.record, spent, final=True)
    return spent
