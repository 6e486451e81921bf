"""Says whose each folder of `history/` is, so that a removed sandbox can still be found by name."""

from datetime import datetime
from pathlib import Path

from sandcastle import stored
from sandcastle.locations import state_folder
from sandcastle.records import Record


class Label(stored.Stored):
    id: str
    name: str
    created: datetime
    repository: Path
    base_commit: str
    """Empty if it has no clone."""
    has_whole_log: bool
    """It has not run since its log was copied."""


def save_label(record: Record, *, has_whole_log: bool) -> None:
    about = record.model_dump(include={"id", "name", "created", "repository", "base_commit"})
    stored.save(
        Label(**about, has_whole_log=has_whole_log), state_folder("history", record.id) / "sandbox.json"
    )


def labels() -> list[Label]:
    """Of those with a log. A sandbox that never finished starting has none."""
    paths = state_folder("history").glob("*/sandbox.json")
    return [stored.load(Label, path) for path in paths if path.with_name("audit.jsonl").exists()]


def has_whole_log(sandbox_id: str) -> bool:
    path = state_folder("history", sandbox_id) / "sandbox.json"
    return path.exists() and stored.load(Label, path).has_whole_log
