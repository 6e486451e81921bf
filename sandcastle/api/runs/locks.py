"""A lock that shows whether a process still manages a run. The kernel frees it when its holder dies."""

import contextlib
import fcntl
from collections.abc import Iterator
from pathlib import Path

from host_agent.util.files import locked
from sandcastle.base.paths import state_folder
from sandcastle.state import records
from sandcastle.state.records import Record


def _path(sandbox_id: str) -> Path:
    return state_folder("sandboxes") / f"{sandbox_id}.run.lock"


def record_of(sandbox_id: str) -> Record | None:
    try:
        return records.load(sandbox_id)
    except FileNotFoundError:
        return None


@contextlib.contextmanager
def claimed(sandbox_id: str) -> Iterator[None]:
    with locked(_path(sandbox_id)):
        try:
            yield
        finally:
            if not record_of(sandbox_id):
                _path(sandbox_id).unlink(missing_ok=True)


def _is_claimed(sandbox_id: str) -> bool:
    try:
        with _path(sandbox_id).open() as lock:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


def abandoned_runs() -> list[Record]:
    return [record for record in records.load_all() if record.one_shot and not _is_claimed(record.id)]
