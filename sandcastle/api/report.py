"""Builds a report on a sandbox, after updating the laptop's copy of its log."""

from sandcastle.audit import log_copy
from sandcastle.audit.changes import record_changes
from sandcastle.audit.report.build import build
from sandcastle.audit.report.markdown import as_markdown
from sandcastle.audit.report.model import Report
from sandcastle.audit.report.statements import MAX_CLAIMS_BYTES, Statement, read_statements
from sandcastle.audit.verification import copy_chain
from sandcastle.base.errors import SandcastleError
from sandcastle.base.reporter import Reporter
from sandcastle.connect import connection
from sandcastle.hosts.registry import host_of
from sandcastle.state import history
from sandcastle.state.history import Label
from sandcastle.state.records import Record

__all__ = [
    "MAX_CLAIMS_BYTES",
    "Report",
    "Statement",
    "as_html",
    "as_markdown",
    "read_statements",
    "report_on",
]


def report_on(sandbox: Record | Label, statements: list[Statement], reporter: Reporter) -> Report:
    is_current = isinstance(sandbox, Record) and _refresh(sandbox, reporter)
    is_current = is_current or history.has_whole_log(sandbox.id)
    chain, has_clone = copy_chain(sandbox), bool(sandbox.base_commit)
    return build(sandbox.name, chain, statements, has_clone=has_clone, is_current=is_current)


def as_html(report: Report) -> str:
    from sandcastle.audit.report.page import as_page  # jinja2 is slow to import

    return as_page(report)


def _refresh(record: Record, reporter: Reporter) -> bool:
    """Returns whether the copy is now current. A failure here becomes a gap in the report."""
    try:
        if record.base_commit:
            with connection.reading(record, reporter) as control:
                if record_changes(record, control, reporter):
                    return True
    except SandcastleError as error:
        reporter.note(f"{error}\nThe report's commits and files may be out of date.")
    try:
        if (host := host_of(record)).is_on():
            return log_copy.catch_up(host)
    except SandcastleError as error:
        reporter.note(f"Its log could not be fetched: {error}")
    return False
