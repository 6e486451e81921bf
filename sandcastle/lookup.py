"""Which sandbox a command means."""

from pathlib import Path

from sandcastle import records
from sandcastle.errors import SandcastleError
from sandcastle.git.repository import Repository
from sandcastle.records import Record


def sandboxes_of(repository: Repository) -> list[Record]:
    return [record for record in records.load_all() if record.repository == repository.git_folder]


def find_record(name: str | None, folder: Path) -> Record:
    """The repository's own come first. A name also finds another repository's, if it is the only one."""
    repository = Repository.at(folder)
    own = sandboxes_of(repository) if repository else []
    if name is None:
        own = [record for record in own if not record.one_shot]
        if len(own) == 1:
            return own[0]
        if not repository:
            raise SandcastleError(
                f"{folder} is not in a git repository. Name a sandbox with -s NAME; see `sc ls`."
            )
        if not own:
            raise SandcastleError("This repository has no sandbox. `sc start` makes one.")
        raise SandcastleError(f"This repository has several sandboxes: {_names(own)}. Pick one with -s NAME.")
    named = [r for r in own if r.name == name] or [r for r in records.load_all() if r.name == name]
    if len(named) > 1:
        raise SandcastleError(
            f"Several repositories have a sandbox named {name}. Run this in the one you mean."
        )
    if not named:
        others = f"This repository has: {_names(own)}." if own else "`sc ls` lists them."
        raise SandcastleError(f"There is no sandbox named {name}. {others}")
    return named[0]


def _names(found: list[Record]) -> str:
    return ", ".join(record.name for record in found)
