"""The laptop's record of each sandbox: one file each, in the state folder."""

import contextlib
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field

from host_agent.api.editors import Tunnel
from host_agent.api.files import locked
from host_agent.api.launch import RuntimeName
from host_agent.api.lease import Terms
from sandcastle import stored
from sandcastle.config.templates import Bundle
from sandcastle.errors import SandcastleError
from sandcastle.git.origin import Origin
from sandcastle.locations import state_folder


class RemovedError(SandcastleError, FileNotFoundError):
    """Another command has removed the sandbox, perhaps while this one waited for its turn."""


class Placement(BaseModel, extra="allow"):
    on: str
    """`local`, `ec2` or an `ssh://` address."""
    machine: str | None = None
    """Which of the user's EC2 hosts."""
    dedicated: bool = False
    instance_type: str | None = None
    disk_gb: int | None = None


class Record(stored.Stored):
    id: str
    name: str
    created: datetime
    repository: Path
    """Its git folder, which all of its working trees share."""
    working_tree: Path
    """The one that it was started from, whose `.sc/` it follows."""
    branch: str
    base_commit: str
    git: Origin = Origin()
    placement: Placement
    runtime: RuntimeName | None = None
    token: str = Field(repr=False)
    repo_label: str | None = None
    """Stands for the repository in its host names."""
    port: int | None = None
    """Of the control API, when it was last seen."""
    state: Literal["creating", "running", "stopped", "removing"] = "creating"
    """As `sc` left it. A host can stop a sandbox by itself."""
    rules: list[str] = []
    """Allowed for this sandbox alone."""
    scripts_due: list[Literal["setup", "start"]] = []
    """Those of `.sc/` that have yet to succeed."""
    lease: Terms = Terms()
    template: str | None = None
    bundle: Bundle = Bundle()
    tunnel: Tunnel | None = None
    """Its VS Code tunnel, which runs whenever it does."""
    agent: str | None = None
    """The one last prompted."""
    one_shot: bool = False
    """Made by `sc run`, which also removes it."""

    @property
    def repo_name(self) -> str:
        folder = self.repository
        return folder.parent.name if folder.name == ".git" else folder.name.removesuffix(".git")


def _path(sandbox_id: str, suffix: str = "json") -> Path:
    return state_folder("sandboxes") / f"{sandbox_id}.{suffix}"


def load(sandbox_id: str) -> Record:
    try:
        return stored.load(Record, _path(sandbox_id))
    except FileNotFoundError:
        raise RemovedError("The sandbox has been removed. `sc ls` lists those that are left.") from None


def load_all() -> list[Record]:
    found = []
    for path in state_folder("sandboxes").glob("*.json"):
        with contextlib.suppress(FileNotFoundError):  # removed meanwhile
            found.append(stored.load(Record, path))
    return sorted(found, key=lambda record: record.created)


@contextlib.contextmanager
def adding() -> Iterator[None]:
    """Held while a name is chosen and its record first saved, and for each change to a record."""
    with locked(state_folder("sandboxes") / "records.lock"):
        yield


def add(record: Record) -> None:
    stored.save(record, _path(record.id))


def update(record: Record, **changes: object) -> None:
    """Change these fields, here and on disk, and leave what another command has changed meanwhile."""
    with adding():
        current = load(record.id)
        for name, value in changes.items():
            setattr(record, name, value)
            setattr(current, name, value)
        stored.save(current, _path(record.id))


def delete(record: Record) -> None:
    with adding():
        for path in state_folder("sandboxes").glob(f"{record.id}.*"):
            path.unlink()


@contextlib.contextmanager
def busy(record: Record, purpose: str = "lifecycle") -> Iterator[None]:
    """Makes commands on one sandbox take turns. Not reentrant."""
    with locked(_path(record.id, f"{purpose}.lock")):
        yield
