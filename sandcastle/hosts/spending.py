"""The laptop's copy of what a sandbox has spent, for when its host is off. It outlives the sandbox."""

from pathlib import Path

from host_agent.api.lease import Spending
from sandcastle.base import storage
from sandcastle.base.paths import state_folder
from sandcastle.base.reporter import Reporter
from sandcastle.client.command import lines
from sandcastle.client.host import Host
from sandcastle.state.records import Record


class _Copy(storage.Stored):
    spent: Spending = Spending()
    final_for_port: int | None = None
    """Set if it was read after a run had ended. Each run has a port of its own."""


def _path(record: Record) -> Path:
    return state_folder("history", record.id) / "spending.json"


def _load(record: Record) -> _Copy:
    return storage.load_cache(_Copy, _path(record)) or _Copy()


def last_known(record: Record) -> Spending:
    return _load(record).spent


def is_final(record: Record) -> bool:
    return record.port is not None and _load(record).final_for_port == record.port


def remember(record: Record, spent: Spending, *, final: bool) -> None:
    storage.save_cache(_Copy(spent=spent, final_for_port=record.port if final else None), _path(record))


def fetch_final(host: Host) -> Spending:
    """Reads and stores what a stopped sandbox spent. Its host must be on."""
    *_, last = lines(host.host_agent_output(["spending", host.record.id], b"", Reporter()))
    spent = Spending.model_validate_json(last)
    remember(host.record, spent, final=True)
    return spent
