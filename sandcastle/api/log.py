"""Reads and verifies the audit log of a sandbox, live or removed."""

from collections.abc import Iterator

from host_agent.api.mcp import STDIO_DOMAIN
from sandcastle.audit import log_copy, verification
from sandcastle.audit.log_copy import Entry, is_routine
from sandcastle.audit.report.calls import subject_of
from sandcastle.audit.verification import Chain
from sandcastle.base.errors import UnreachableError
from sandcastle.base.reporter import Reporter
from sandcastle.connect import connection
from sandcastle.hosts.registry import host_of
from sandcastle.state import history
from sandcastle.state.history import Label
from sandcastle.state.records import Record

__all__ = ["Chain", "Entry", "is_routine", "read_log", "refuses_a_domain", "subject_of", "verify_log"]


def read_log(
    sandbox: Record | Label, reporter: Reporter, *, follow: bool = False, allow_stale: bool = False
) -> Iterator[Entry]:
    """The records, oldest first. If the host is powered off, those that the laptop has copied.

    An unreachable host is an error, unless `allow_stale` accepts the copy then too.
    """
    control = None
    if isinstance(sandbox, Record) and _update_copy(sandbox, reporter, allow_stale=allow_stale):
        if follow:
            control = connection.running(sandbox)
    elif not history.has_whole_log(sandbox.id):
        reporter.note("This is the laptop's copy. Any records that its host wrote later are not here.")
    return log_copy.entries(sandbox, control, reporter)


def _update_copy(record: Record, reporter: Reporter, *, allow_stale: bool) -> bool:
    """Returns whether the host could be reached."""
    try:
        host = host_of(record)
        if not host.is_on():
            return False
        if not log_copy.catch_up(host):
            reporter.note(
                "The host's log was rolled back, so its new records are not here. See `sc log --verify`."
            )
    except UnreachableError as error:
        if not allow_stale:
            raise
        reporter.note(str(error))
        return False
    return True


def verify_log(sandbox: Record | Label, reporter: Reporter) -> dict[str, Chain]:
    """The checked hash chain of each copy of the log, by where it is kept: `host` or `laptop`."""
    if isinstance(sandbox, Record):
        host = host_of(sandbox)
        if host.is_on():
            return verification.check_both(host)
        reporter.note("Its host is powered off, so only the laptop's copy is checked.")
    return {"laptop": verification.copy_chain(sandbox).check()}


def refuses_a_domain(entry: Entry) -> bool:
    """Whether the record denies the sandbox itself a domain. A stdio MCP server has rules of its own."""
    if entry["kind"] in ("tool", "secret") or entry.keys() & {"from_server", "call"}:
        return False
    return entry["verdict"] == "deny" and entry["domain"] not in ("", STDIO_DOMAIN)
