"""Sandboxes follow the copy of `.sc/` that the user accepted, since an agent's edit can arrive by git."""

import contextlib
import hashlib
from collections.abc import Callable, Iterator
from pathlib import Path

from host_agent.util.files import locked
from sandcastle.base import storage
from sandcastle.base.paths import state_folder
from sandcastle.config.project import Project
from sandcastle.policy.project_files import ProjectFiles
from sandcastle.policy.rules import policy_of
from sandcastle.state.records import Record
from sandcastle.state.repository import Repository

WAITING = (
    ".sc/ has changes that are not in force. `sc policy show` lists them; `sc policy apply` accepts them."
)


class Ledger(storage.Stored):
    """What the user has accepted in one repository."""

    used: bool = False
    """Until then it holds only what `sc` itself wrote, and `-y` can accept the rest."""
    trees: dict[Path, ProjectFiles] = {}
    """By working tree, the latest last."""
    declined: ProjectFiles | None = None

    def accepted(self, working_tree: Path) -> ProjectFiles:
        """A new working tree is held to the latest, so checking a branch out there is no first use."""
        return self.trees.get(working_tree) or next(reversed(self.trees.values()), ProjectFiles())

    def accept(self, working_tree: Path, files: ProjectFiles) -> None:
        self.trees.pop(working_tree, None)
        self.trees[working_tree] = files


def _path(git_folder: Path) -> Path:
    return state_folder("accepted") / f"{hashlib.sha256(bytes(git_folder)).hexdigest()[:24]}.json"


def ledger_of(repository: Repository) -> Ledger:
    try:
        return storage.load(Ledger, _path(repository.git_folder))
    except FileNotFoundError:
        return Ledger()


@contextlib.contextmanager
def changing(repository: Repository) -> Iterator[Ledger]:
    with locked(_path(repository.git_folder).with_suffix(".lock")):
        ledger = ledger_of(repository)
        yield ledger
        storage.save(ledger, _path(repository.git_folder))


def change_repository(old: Path, new: Path, moved_tree: Callable[[Path], Path]) -> None:
    """The old copy stays, for a sandbox whose record has not been changed yet."""
    with contextlib.suppress(FileNotFoundError), locked(_path(new).with_suffix(".lock")):
        ledger = storage.load(Ledger, _path(old))
        ledger.trees = {moved_tree(tree): files for tree, files in ledger.trees.items()}
        storage.save(ledger, _path(new))


def repository_of(record: Record) -> Repository:
    return Repository(record.working_tree, record.repository)


def accepted_files(repository: Repository) -> ProjectFiles:
    return ledger_of(repository).accepted(repository.working_tree)


def accepted_project(record: Record) -> Project:
    """Asks nothing, and does not read the working tree."""
    return accepted_files(repository_of(record)).parse()


def expected_files(repository: Repository) -> ProjectFiles:
    """What is in force, or before the first use what is on disk."""
    ledger, tree = ledger_of(repository), repository.working_tree
    return ledger.accepted(tree) if ledger.used else ProjectFiles.read(tree)


def checked_files(repository: Repository) -> ProjectFiles:
    """What is on disk, if it makes a policy."""
    files = ProjectFiles.read(repository.working_tree)
    project = files.parse()
    policy_of(repository.git_folder, project.rules, servers=project.servers)
    return files


def accept(repository: Repository, files: ProjectFiles) -> None:
    with changing(repository) as ledger:
        ledger.accept(repository.working_tree, files)
        ledger.used, ledger.declined = True, None
