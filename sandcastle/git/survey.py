"""What a sandbox says it has. Only the form is checked here."""

import json
import os
import posixpath
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, Field, StringConstraints, TypeAdapter

from host_agent.api.launch import WORKSPACE
from sandcastle.base.errors import SandcastleError
from sandcastle.client.command import CommandFailedError
from sandcastle.client.control import Control
from sandcastle.git.inside import program

_CHANGES = ("staged", "changed", "links", "ignored", "untracked")
_NO_SENSE = "The sandbox's answer makes no sense."


def _usable(text: str) -> str:
    if b"\0" in os.fsencode(text) or not 0 < len(text) <= 4096:
        raise ValueError("not a name")
    return text


type ObjectId = Annotated[str, StringConstraints(pattern=r"^(?:[0-9a-f]{40}|[0-9a-f]{64})$")]
type Name = Annotated[str, AfterValidator(_usable)]
type IndexEntry = tuple[Literal["000000", "100644", "100755", "120000", "160000"], ObjectId, Name]
"""Mode, object and path. A mode of zero removes the path."""


class Tree(BaseModel, defer_build=True):
    """One working tree: the clone's, a submodule's, a linked one, or another repository's within it."""

    path: Name
    """From the clone, which is `.`."""
    owner: Name
    """The working tree whose repository it uses. Its own path, unless it is a linked one."""
    head: ObjectId | None
    branch: Name | None
    refs: dict[Name, ObjectId] = Field(max_length=50_000)
    stashes: list[ObjectId] = Field(max_length=10_000)
    recent: list[ObjectId]
    """Commits that the laptop may have too."""
    shallow: list[ObjectId]
    unpushed: bool
    """It has commits that came neither from a remote nor from the laptop."""
    origin: str
    """The address of that remote, if it has one."""
    lfs_folder: Name | None
    staged: list[IndexEntry] = []
    changed: list[Name] = []
    """Untracked files, and those that differ from the index."""
    links: list[IndexEntry] = []
    """Submodules that are at another commit than the index says."""
    ignored: list[Name] = []
    untracked: list[Name] = []
    bare: bool = False
    """Its folder is a git folder, with no working tree."""

    @property
    def uncommitted(self) -> list[str]:
        return sorted({*self.changed, *(path for _, _, path in self.staged + self.links)})

    @property
    def folder(self) -> str:
        return posixpath.normpath(f"{WORKSPACE}/{self.path}")

    @property
    def is_nested(self) -> bool:
        """Below the clone, by a path that cannot lead anywhere else."""
        return not {"", ".", "..", ".git"} & set(self.path.lower().split("/"))


def survey(control: Control) -> list[Tree]:
    """The clone comes first."""
    try:
        said = json.loads(control.run(*program("survey")))
        trees = TypeAdapter(Annotated[list[Tree], Field(max_length=2000)]).validate_python(said)
    except CommandFailedError as error:
        raise SandcastleError(f"Git cannot read the sandbox's clone: {error.cause}") from None
    except (ValueError, RecursionError):
        trees = []
    if not trees or (trees[0].path, trees[0].owner) != (".", "."):
        raise SandcastleError("The sandbox's account of its clone makes no sense.")
    return list(trees)


class History(Tree, defer_build=True):
    """A repository with every commit that it has, as it is described before a removal."""

    unnamed: list[ObjectId] = Field(max_length=50_000)
    """The newest of the commits that no ref leads to."""
    git_dir: Name
    common_dir: Name
    errors: list[str]
    """Why the account may be incomplete."""


def ask(control: Control, *command: str, plan: object) -> Any:
    """The JSON answer of a program in the sandbox. It starts in `/`, since any other folder may be gone."""
    try:
        return json.loads(control.run(*command, stdin=json.dumps(plan).encode(), cwd="/"))
    except CommandFailedError as error:
        raise SandcastleError(error.cause.rpartition("\n")[2][:500]) from None
    except (ValueError, RecursionError):
        raise SandcastleError(_NO_SENSE) from None


def checked[T](model: type[T], said: object) -> T:
    try:
        return TypeAdapter(model).validate_python(said)
    except ValueError:
        raise SandcastleError(_NO_SENSE) from None


def history_of(control: Control, folder: str, plan: dict[str, Any]) -> History:
    said = checked(dict[str, Any], ask(control, *program("survey"), "commits", folder, plan=plan))
    path = posixpath.relpath(folder, WORKSPACE)
    return checked(History, said | {"path": path, "owner": path, "bare": plan["bare"]})


def with_changes(control: Control, tree: History, seconds: float) -> History:
    """Adds how its index and files differ from HEAD."""
    said = ask(control, *program("survey"), "changes", tree.folder, plan={"seconds": seconds})
    changes = {key: checked(dict[str, Any], said).get(key) for key in _CHANGES}
    return checked(History, dict(tree) | changes)
