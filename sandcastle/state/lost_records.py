"""Finds the sandboxes whose record is missing or cannot be read, and gives them one again."""

import contextlib
import re
import secrets
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from sandcastle.base import storage
from sandcastle.base.errors import SandcastleError
from sandcastle.base.paths import state_folder
from sandcastle.base.reporter import Reporter
from sandcastle.hosts.registry import host_of
from sandcastle.state import history, machines, records
from sandcastle.state.records import Placement, Record

_ID = re.compile(r"[0-9a-f]{12}")


@dataclass(frozen=True)
class LostSandbox:
    id: str
    name: str
    repository: Path | None
    """None if nothing here says that this machine started it."""
    backup: Record | None


def find_lost() -> list[LostSandbox]:
    if not _lost_ids():
        return []
    with records.adding():  # one that is being made or removed can look lost for a moment
        return [_describe(sandbox_id) for sandbox_id in sorted(_lost_ids())]


def _lost_ids() -> set[str]:
    traces = {
        *records.all_ids(),
        *(path.parent.name for path in state_folder("history").glob("*/record.json")),
        *(path.parent.name for path in state_folder().glob("hosted/*/launch.json")),
        *(sandbox_id for machine in machines.load_all() for sandbox_id in machine.sandboxes),
    }
    return {sandbox_id for sandbox_id in traces if _ID.fullmatch(sandbox_id) and _is_lost(sandbox_id)}


def _is_lost(sandbox_id: str) -> bool:
    try:
        records.load(sandbox_id)
    except SandcastleError as error:
        return not isinstance(error, storage.NewerFormatError)
    return False


def newer_records() -> list[str]:
    """A message for each record that only a newer sandcastle can read."""
    messages = []
    for sandbox_id in records.all_ids():
        try:
            records.load(sandbox_id)
        except storage.NewerFormatError as error:
            messages.append(str(error))
        except SandcastleError:
            continue
    return messages


def _describe(sandbox_id: str) -> LostSandbox:
    backup = storage.load_cache(Record, records.backup_path(sandbox_id))
    if known := backup or history.label_of(sandbox_id):
        return LostSandbox(sandbox_id, known.name, known.repository, backup)
    return LostSandbox(sandbox_id, f"lost-{sandbox_id[:6]}", None, None)


def restore(lost: LostSandbox, reporter: Reporter) -> None:
    """From its backup it is whole again. Without one it is stopped, and good only for saving its work."""
    record = lost.backup or _rebuild(lost, reporter)
    with records.adding():
        if not _is_lost(lost.id):
            return
        if any((r.repository, r.name) == (record.repository, record.name) for r in records.load_all()):
            record.name = f"{record.name[:20].rstrip('-')}-{record.id[:6]}"
        # It has missed every change of policy since it was lost.
        record.policy_pending = record.state == "running"
        records.add(record)
    if record.rescued:
        reporter.note(f"{record.name} is stopped. `sc rm {record.name}` saves its work and removes it.")
    else:
        reporter.note(f"{record.name} is back.")


def _rebuild(lost: LostSandbox, reporter: Reporter) -> Record:
    label = history.label_of(lost.id)
    repository = lost.repository or state_folder() / "unknown-repository" / ".git"
    record = Record(
        id=lost.id,
        name=lost.name,
        created=label.created if label else datetime.now(UTC),
        repository=repository,
        working_tree=repository.parent,
        branch=f"sc/{lost.name}",
        base_commit=label.base_commit if label else "",
        placement=_placement_of(lost),
        # The old token is needed only while it runs.
        token=secrets.token_urlsafe(32),
        state="stopped",
        rescued=True,
    )
    if (host := host_of(record)).is_on():
        host.ask_agent("down", reporter)
    return record


def _placement_of(lost: LostSandbox) -> Placement:
    if (state_folder() / "hosted" / lost.id).exists():
        return Placement(on="local")
    for machine in machines.load_all():
        if lost.id in machine.sandboxes:
            return Placement(on="ec2", machine=machine.id)
    file = state_folder("sandboxes") / f"{lost.id}.json"
    with contextlib.suppress(FileNotFoundError):
        if address := re.search(r'"(ssh://[^"\s]+)"', file.read_text(errors="replace")):
            return Placement(on=address[1])
    raise SandcastleError(
        f"Nothing here says where {lost.name} runs. If it is on an SSH host, put that host's address in "
        f'{file}, as "ssh://USER@HOST" with the quotes, and run `sc gc` again. '
        "If it is gone, delete that file."
    )
