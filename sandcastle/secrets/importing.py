from pathlib import Path

from host_agent.policy.rules import Rule
from sandcastle.config.reading import read_text
from sandcastle.errors import SandcastleError
from sandcastle.git.repository import GitError, Repository, git
from sandcastle.reporter import Reporter
from sandcastle.secrets import store
from sandcastle.secrets.binding import destination, save_and_tell
from sandcastle.secrets.env_file import parse_env, secret_names
from sandcastle.secrets.store import Binding, Variable
from sandcastle.secrets.values import usable_value
from sandcastle.secrets.well_known import WELL_KNOWN


def import_env(file: Path, repository: Repository | None, reporter: Reporter) -> None:
    """A file with a bad line changes nothing. A secret that cannot be bound is named, after the rest are."""
    if not file.exists():
        raise SandcastleError(f"There is no file {file}.")
    entries = parse_env(read_text(file), str(file))
    if empty := [entry.name for entry in entries if not entry.value]:
        reporter.note(f"Skipped, as they are empty: {', '.join(empty)}.")
    if not (entries := [entry for entry in entries if entry.value]):
        raise SandcastleError(f"{file} has no NAME=VALUE line to import.")
    scope = repository.git_folder if repository else None
    secret = secret_names(entries, {*WELL_KNOWN, *store.bindings_for(scope)})

    taken: list[Binding | Variable] = []
    wanted: list[Rule] = []
    refusals = []
    for entry in (entry for entry in entries if entry.name in secret):
        try:
            binding, rules = destination(entry.name, repository)
            binding.value = usable_value(entry.name, entry.value)
        except SandcastleError as error:
            refusals.append(f"{file}:{entry.line}: {error}")
        else:
            taken.append(binding)
            wanted += rules

    if plain := [entry for entry in entries if entry.name not in secret]:
        names = ", ".join(entry.name for entry in plain)
        if reporter.confirm(
            f"These look like no secrets: {names}. Pass them as variables that agents can read?"
        ):
            taken += [Variable(name=entry.name, repository=scope, value=entry.value) for entry in plain]
            reporter.note(f"Passed as plain variables, which agents can read: {names}.")
        else:
            reporter.note(f"Left out, as they look like no secrets: {names}. -y passes them as variables.")
    if secret and repository and _could_be_copied_in(file, repository):
        reporter.note(
            f"git does not ignore {file}, so a commit or --dirty would carry the real values into a sandbox. "
            "Add it to .gitignore."
        )
    if taken:
        save_and_tell(taken, wanted, repository, reporter)
    if refusals:
        raise SandcastleError("\n  ".join(["These look like secrets, and were not imported:", *refusals]))


def _could_be_copied_in(file: Path, repository: Repository) -> bool:
    try:
        listing = ("ls-files", "--cached", "--others", "--exclude-standard", "--", str(file.resolve()))
        return bool(git(repository.working_tree, *listing))
    except GitError:  # it is outside the repository
        return False
