import contextlib

from sandcastle import audit_copy, history, records
from sandcastle.agents.history import save_conversations
from sandcastle.editors.leaving import forget_editors
from sandcastle.errors import SandcastleError
from sandcastle.git.receiving import users_repository
from sandcastle.git.saving import save_work
from sandcastle.git.wording import some
from sandcastle.hosts.base import Host
from sandcastle.hosts.selection import host_of
from sandcastle.lifecycle.launching import launch_offline
from sandcastle.lifecycle.reaching import wake
from sandcastle.records import Record
from sandcastle.report.account import record_changes
from sandcastle.reporter import Reporter

_SILENT_SECONDS = 900
"""A clone can be left so that git waits for ever, and that must not keep `--force` from removing it."""


def halt(host: Host, reporter: Reporter) -> None:
    host.ask_agent("down", reporter)
    if host.record.state == "running":
        records.update(host.record, state="stopped")
    history.save_label(host.record, has_whole_log=audit_copy.catch_up(host))


def stop(record: Record, reporter: Reporter) -> None:
    with records.busy(record), reporter.step(f"Stopping {record.name}"):
        host = host_of(records.load(record.id))
        if host.is_on():
            halt(host, reporter)
            host.release(reporter)
        elif host.record.state == "running":
            records.update(record, state="stopped")


def remove(record: Record, reporter: Reporter, *, force: bool) -> None:
    with records.busy(record):
        record = records.load(record.id)
        host = host_of(record)
        if record.state in ("running", "stopped"):
            (_save_what_can_be if force else _save_or_refuse)(host, reporter)
        delete(host, reporter, force=force)


def delete(host: Host, reporter: Reporter, *, force: bool) -> None:
    """Saves nothing."""
    with reporter.step(f"Removing {host.record.name}"):
        _destroy(host, reporter, force=force)
        host.leave(reporter)
        forget_editors(host.record, reporter)
        records.delete(host.record)


def _save(host: Host, reporter: Reporter) -> list[str]:
    """Returns the ignored files, which are not saved."""
    record = host.record
    wake(host, reporter)
    with reporter.step("Saving its work"):
        halt(host, reporter)
        reporter.note(f"Its audit log is at {audit_copy.path_of(record)}.")
        control, _ = launch_offline(host, reporter)
        control.patience = _SILENT_SECONDS
        record_changes(record, control, reporter)
        try:
            ignored = save_work(record, control, reporter)
        finally:  # with --force, whatever can be saved still is
            save_conversations(record, control, reporter)
    if ignored:
        reporter.note(f"Ignored files are not saved, and go with it: {some(ignored, 20)}.")
    return ignored


def _save_or_refuse(host: Host, reporter: Reporter) -> None:
    name = host.record.name
    try:
        users_repository(host.record)  # known before anything is stopped or woken
        try:
            ignored = _save(host, reporter)
            declined = ignored and reporter.attended and not reporter.confirm(f"Remove {name}?")
        except BaseException:
            _put_to_rest(host, reporter)
            raise
    except (SandcastleError, OSError) as error:
        raise SandcastleError(
            f"{error}\nNothing was removed. `sc rm {name} --force` discards what could not be saved."
        ) from None
    if declined:
        _put_to_rest(host, reporter)
        raise SandcastleError(f"{name} is stopped, and was not removed. `sc cp` copies files out of it.")


def _save_what_can_be(host: Host, reporter: Reporter) -> None:
    try:
        _save(host, reporter)
    except (SandcastleError, OSError) as error:
        reporter.note(f"{error}\nWhat could not be saved is discarded, as --force asks.")


def _put_to_rest(host: Host, reporter: Reporter) -> None:
    """After a refusal, neither the sandbox nor a host that was woken for it stays on."""
    with contextlib.suppress(SandcastleError, OSError):
        if host.is_on():
            try:
                host.ask_agent("down", reporter)
            finally:
                host.release(reporter)


def _destroy(host: Host, reporter: Reporter, *, force: bool) -> None:
    try:
        if host.is_on():
            # From here its files may be half gone, and must not be taken for its work.
            records.update(host.record, state="removing")
            host.ask_agent("destroy", reporter)
    except SandcastleError as error:
        if not force:
            raise SandcastleError(f"{error}\nTry again. If the host is gone for good, add --force.") from None
        reporter.note(f"Its files could not be deleted from {host.label}, and may still be there: {error}")
