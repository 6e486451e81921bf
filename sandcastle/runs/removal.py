"""Removes a run's sandbox. Work in its clone is saved first. If that fails, the sandbox is only stopped."""

import contextlib
import shutil
import threading
from collections.abc import Iterator

from sandcastle import records
from sandcastle.agents.history import save_conversations
from sandcastle.errors import SandcastleError, UnreachableError
from sandcastle.git.saving import save_work
from sandcastle.git.survey import survey
from sandcastle.hosts.base import Host
from sandcastle.hosts.selection import host_of
from sandcastle.lifecycle import ending, reaching
from sandcastle.lifecycle.launching import launch_offline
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
        if not host.record.one_shot:  # it was kept for its work
            return
        shutil.rmtree(incoming_folder(record), ignore_errors=True)
        if host.record.state in ("running", "stopped"):
            with impatient(host):
                if failure := _save_and_halt(host, reporter):
                    _keep(host, failure, reporter)
                    return
        ending.delete(host, reporter, force=False)


def _save_and_halt(host: Host, reporter: Reporter) -> Exception | None:
    """Returns why work that it may hold could not be saved."""
    if not host.is_on():  # the laptop was away, and the lease ran out
        try:
            host.acquire(reporter)
        except SandcastleError as error:
            if host.record.git.checkouts:
                return error
            reporter.note(f"Its log could not be fetched: {error}")
            return None
    may_hold_work = _may_hold_work(host.record, reporter)
    ending.halt(host, reporter)
    try:
        if may_hold_work:
            with reporter.step("Saving its work"):
                _save(host, reporter)
    except (SandcastleError, OSError) as error:
        return error
    return None


def _save(host: Host, reporter: Reporter) -> None:
    control, _ = launch_offline(host, reporter)
    record_changes(host.record, control, reporter)
    save_conversations(host.record, control, reporter)
    try:
        survey(control)
    except UnreachableError:
        raise
    except SandcastleError as error:  # the command wrecked it, and no later try would do better
        reporter.note(f"{error}\nWhat is left of the clone is discarded.")
    else:
        save_work(host.record, control, reporter)


def _keep(host: Host, failure: Exception, reporter: Reporter) -> None:
    """As an ordinary, stopped sandbox, so that nothing wakes its host to try again."""
    if host.is_on():
        host.ask_agent("down", reporter)
    host.release(reporter)
    records.update(host.record, one_shot=False, state="stopped")
    name = host.record.name
    reporter.note(
        f"{failure}\n{name} is stopped, and kept, since its work could not be saved. "
        f"`sc rm {name}` tries again, and with --force discards it."
    )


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
