"""Makes and resumes a sandbox, after the user has reviewed any change to `.sc/`."""

import secrets
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime

from host_agent.api.launch import RuntimeName
from host_agent.api.placeholders import Placeholders, ReservePlaceholders
from sandcastle.agents import dotfiles
from sandcastle.api.options import Choices
from sandcastle.api.setup_scripts import finish_start
from sandcastle.base.errors import SandcastleError
from sandcastle.base.reporter import Reporter
from sandcastle.client.control import Control
from sandcastle.config.project import Project
from sandcastle.config.user import load_user_config
from sandcastle.connect import sync_policy
from sandcastle.connect.connection import refuse_if_half_removed
from sandcastle.connect.launch import launch
from sandcastle.git import clone, inventory
from sandcastle.git.start_ref import CloneOptions, StartingPoint, starting_point
from sandcastle.hosts.registry import choose_placement, host_of
from sandcastle.policy.accepted import (
    WAITING,
    accept,
    accepted_files,
    changing,
    checked_files,
    ledger_of,
    repository_of,
)
from sandcastle.policy.build import configuration_for
from sandcastle.policy.narrowing import only_narrows
from sandcastle.policy.project_files import ProjectFiles
from sandcastle.ports.urls import revive_router
from sandcastle.state import records
from sandcastle.state.records import Origin, Record, check_name, invent_name
from sandcastle.state.repository import Repository

_NO_CLONE = StartingPoint("", "", Origin())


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
            sync_policy.sync_all(repository, reporter)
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


@dataclass(frozen=True)
class StartOptions:
    """What only a new sandbox can be given."""

    on: str | None = None
    runtime: RuntimeName | None = None
    choices: Choices = field(default_factory=Choices)
    git: CloneOptions | None = field(default_factory=CloneOptions)
    """None gives it an empty workspace in place of a clone."""
    run_id: str | None = None
    """For a one-shot run, whose guard must know the id before anything is made."""


def create(repository: Repository, name: str | None, options: StartOptions, reporter: Reporter) -> Record:
    with ExitStack() as turn:
        record = (
            _add_unnamed(repository, options, turn, reporter)
            if name is None
            else add(repository, name, options, turn, reporter)
        )
        resume(record, reporter, turn)
    return records.load(record.id)


def _add_unnamed(
    repository: Repository, options: StartOptions, turn: ExitStack, reporter: Reporter
) -> Record:
    while True:
        name = invent_name({record.name for record in records.load_all()})
        try:
            return add(repository, name, options, turn, reporter)
        except SandcastleError:
            # Another start may have made up the same name just now.
            if all(record.name != name for record in records.load_all()):
                raise


def add(
    repository: Repository, name: str, options: StartOptions, turn: ExitStack, reporter: Reporter
) -> Record:
    """Makes its record, from which `resume` makes the sandbox.

    `turn` holds its lock in between. Without that, other commands would take the start for interrupted.
    """
    check_name(name)
    start = starting_point(repository, name, options.git, reporter) if options.git else _NO_CLONE
    record = Record(
        id=options.run_id or secrets.token_hex(6),
        one_shot=bool(options.run_id),
        name=name,
        created=datetime.now(UTC),
        repository=repository.git_folder,
        working_tree=repository.working_tree,
        branch=start.branch,
        base_commit=start.commit,
        git=start.origin,
        placement=choose_placement(options.on, reporter),
        runtime=options.runtime or load_user_config().runtime,
        token=secrets.token_urlsafe(32),
        scripts_due=["setup", "start"],
    )
    project = review(record, reporter)
    options.choices.apply_to(record, project.config)
    configuration_for(record, project)  # bad input stops here, with nothing made
    with records.adding():
        if any((other.repository, other.name) == (record.repository, name) for other in records.load_all()):
            raise SandcastleError(f"There is already a sandbox named {name}. `sc start {name}` resumes it.")
        turn.enter_context(records.busy(record))
        records.add(record)
    return record


def resume(record: Record, reporter: Reporter, turn: ExitStack | None = None) -> Control:
    """Bring it up from any state. A creation that was interrupted starts over."""
    with turn or records.busy(record):
        record = records.load(record.id)
        refuse_if_half_removed(record)
        host, is_new = host_of(record), record.state == "creating"
        project = review(record, reporter)
        try:
            host.acquire(reporter)
            if is_new and record.port:
                host.ask_agent("destroy", reporter)
            with reporter.step("Starting the sandbox"):
                control, fresh = launch(host, project, reporter)
            if fresh and "start" not in record.scripts_due:
                records.update(record, scripts_due=[*record.scripts_due, "start"])
            if carried := record.git.placeholders:  # at each start, in case the host has lost them
                control.call(ReservePlaceholders(placeholders=carried, overwrite=True), Placeholders)
            if is_new:
                with reporter.step("Copying the repository" if record.git.checkouts else "Setting it up"):
                    clone.seed(record, control, reporter)
                inventory.record_baseline(record, control)
        except BaseException:
            if is_new:
                _undo(record, reporter)
            raise
        records.update(record, state="running")
    revive_router(reporter)
    dotfiles.bring(load_user_config().bring, control, reporter)
    finish_start(record, control, reporter, is_new=is_new)
    return control


def _undo(record: Record, reporter: Reporter) -> None:
    """If the host cannot be cleared, the record stays, so that `sc ls` and `sc rm` still find it."""
    host = host_of(record)
    with suppress(SandcastleError):
        try:
            if host.is_on():
                host.ask_agent("destroy", Reporter())
        except SandcastleError:
            if record.port:
                raise
        host.leave(reporter)
        records.delete(record)
