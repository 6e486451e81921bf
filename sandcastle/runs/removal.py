"""Removes a run's sandbox. Work in its clone is saved first, but nothing inside can prevent the removal."""

import contextlib
import shutil
import threading
from collections.abc import Iterator

from sandcastle import records
from sandcastle.agents.history import save_conversations
from sandcastle.errors import SandcastleError
from sandcastle.git.survey import survey
from sandcastle.hosts.base import Host
from sandcastle.hosts.selection import host_of
from sandcastle.lifecycle import ending, reaching
from sandcastle.records import Record
from sandcastle.report.account import record_changes
from sandcastle.reporter import Reporter
from sandcastle.runs.outputs import incoming_folder

PATIENCE_SECONDS = 900


@contextlib.contextmanager
def impatient(host: Host) -> Iterator[None]:
    """A sandbox can make any command in it hang. Stopping the sandbox makes that command fail."""
    done = threading.Event()

    def watch() -> None:
        while not done.wait(PATIENCE_SECONDS):
            with contextlib.suppress(SandcastleError, OSError):
                host.ask_agent("down", Reporter())

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield
    finally:
        done.set()


def remove(record: Record, reporter: Reporter) -> None:
    """Raises if its host is out of reach. Then it stays listed, and this can be tried again."""
    with records.busy(record):
        host = host_of(records.load(record.id))
        if host.record.state in ("running", "stopped"):
            with impatient(host):
                _keep_what_matters(host, reporter)
        shutil.rmtree(incoming_folder(record), ignore_errors=True)
        ending.delete(host, reporter, force=False)


def _keep_what_matters(host: Host, reporter: Reporter) -> None:
    if not host.is_on():  # the laptop was away, and the lease ran out
        try:
            host.acquire(reporter)
        except SandcastleError as error:
            reporter.note(f"Its log and its work could not be fetched: {error}")
            return
    may_hold_work = _may_hold_work(host.record, reporter)
    ending.halt(host, reporter)
    if may_hold_work:
        ending.save_what_can_be(host, reporter)


def _may_hold_work(record: Record, reporter: Reporter) -> bool:
    """Most runs leave none, and this look is much quicker than saving."""
    has_clone = bool(record.git.checkouts)
    with contextlib.suppress(SandcastleError, OSError):
        if control := reaching.running(record):
            if has_clone and any(
                tree.unpushed or tree.stashes or tree.uncommitted for tree in survey(control)
            ):
                return True
            record_changes(record, control, reporter)
            save_conversations(record, control, reporter)
            return False
    return has_clone
