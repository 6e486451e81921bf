"""What a start does about changes to `.sc/`."""

from sandcastle.config.project import Project
from sandcastle.errors import SandcastleError
from sandcastle.policy import telling
from sandcastle.policy.acceptance import (
    WAITING,
    accept,
    accepted_files,
    changing,
    checked_files,
    ledger_of,
    repository_of,
)
from sandcastle.policy.narrowing import only_narrows
from sandcastle.policy.project_files import ProjectFiles
from sandcastle.records import Record
from sandcastle.reporter import Reporter


def review(record: Record, reporter: Reporter) -> Project:
    """Before a start: takes up what has changed on disk, if it only narrows or the user agrees."""
    if record.rescued:
        raise SandcastleError(
            f"{record.name} cannot resume, since its own rules and limits were lost with its record. "
            f"`sc fork -s {record.name}` starts a sandbox from its files, "
            f"and `sc rm {record.name}` saves its work."
        )
    repository = repository_of(record)
    ledger = ledger_of(repository)
    old = ledger.accepted(repository.working_tree)
    if not repository.working_tree.is_dir():
        return old.parse()
    new = checked_files(repository)
    if only_narrows(old, new):
        accept(repository, new)
    elif not ledger.used:
        reporter.note(f"Sandboxes of this repository will follow:\n{new.changes_since(ProjectFiles())}")
        if not reporter.confirm("Accept these files?"):
            raise SandcastleError(".sc/ is not accepted yet. Add -y, or run: sc policy apply")
        accept(repository, new)
    elif new == ledger.declined:
        reporter.note(WAITING)
    else:
        reporter.note(f".sc/ has changed since you accepted it:\n{new.changes_since(old)}")
        _ask_about_change(record, new, reporter)
    accepted = accepted_files(repository)
    if accepted != old:
        try:
            telling.tell_all(repository, reporter)
        except SandcastleError as error:  # another sandbox's trouble must not keep this one from starting
            reporter.note(str(error))
    return accepted.parse()


def _ask_about_change(record: Record, new: ProjectFiles, reporter: Reporter) -> None:
    if reporter.confirm_in_person("Accept these changes?"):
        accept(repository_of(record), new)
        return
    if reporter.attended:
        with changing(repository_of(record)) as ledger:
            ledger.declined = new
    elif record.state == "creating":
        raise SandcastleError("-y does not accept such a change. If you want it, run: sc policy apply")
    reporter.note(f"{record.name} follows what you last accepted. `sc policy apply` accepts the changes.")
