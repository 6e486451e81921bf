"""Reads a sandbox's git state. The answers are untrusted: only their schema is validated."""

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
_INVALID_ANSWER = "The sandbox sent an invalid answer."


def _usable(text: str) -> str:
    if b"\0" in os.fsencode(text) or not 0 < len(text) <= 4096:
        raise ValueError("not a name")
    return text


type ObjectId = Annotated[str, StringConstraints(pattern=r"^(?:[0-9a-f]{40}|[0-9a-f]{64})$")]
type Name = Annotated[str, AfterValidator(_usable)]
type IndexEntry = tuple[Literal["000000", "100644", "100755", "120000", "160000"], ObjectId, Name]
"""Mode, object and path. A mode of zero removes the path."""


class Tree(BaseModel):
    """One working tree: the clone's, a submodule's, a linked one, or another repository's within it."""

    path: Name
    """Relative to the clone, which is `.`."""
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
    """The address of its `origin` remote, if it has one."""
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
        """Whether it is inside the clone, by a path that cannot escape it."""
        return not {"", ".", "..", ".git"} & set(self.path.lower().split("/"))


def survey(control: Control) -> list[Tree]:
    """Lists the sandbox's working trees, the clone first."""
    try:
        answer = json.loads(control.run(*program("survey")))
        trees = TypeAdapter(Annotated[list[Tree], Field(max_length=2000)]).validate_python(answer)
    except CommandFailedError as error:
        raise SandcastleError(f"Git cannot read the sandbox's clone: {error.cause}") from None
    except (ValueError, RecursionError):
        trees = []
    if not trees or (trees[0].path, trees[0].owner) != (".", "."):
        raise SandcastleError("The sandbox sent an invalid description of its clone.")
    return list(trees)


class History(Tree):
    """A repository with every commit that it has, as it is described before a removal."""

    unnamed: list[ObjectId] = Field(max_length=50_000)
    """The tips of the commits that no ref reaches."""
    git_dir: Name
    common_dir: Name
    errors: list[str]
    """Why this description may be incomplete."""


def ask(control: Control, *command: str, plan: object) -> Any:
    """The JSON answer of a program in the sandbox. It starts in `/`, since any other folder may be gone."""
    try:
        return json.loads(control.run(*command, stdin=json.dumps(plan).encode(), cwd="/"))
    except CommandFailedError as error:
        raise SandcastleError(error.cause.rpartition("\n")[2][:500]) from None
    except (ValueError, RecursionError):
        raise SandcastleError(_INVALID_ANSWER) from None


def checked[T](model: type[T], answer: object) -> T:
    try:
        return TypeAdapter(model).validate_python(answer)
    except ValueError:
        raise SandcastleError(_INVALID_ANSWER) from None


def history_of(control: Control, folder: str, plan: dict[str, Any]) -> History:
    answer = checked(dict[str, Any], ask(control, *program("survey"), "commits", folder, plan=plan))
    path = posixpath.relpath(folder, WORKSPACE)
    return checked(History, answer | {"path": path, "owner": path, "bare": plan["bare"]})


def with_changes(control: Control, tree: History, seconds: float) -> History:
    """Adds how its index and files differ from HEAD."""
    answer = ask(control, *program("survey"), "changes", tree.folder, plan={"seconds": seconds})
    changes = {key: checked(dict[str, Any], answer).get(key) for key in _CHANGES}
    return checked(History, dict(tree) | changes)
