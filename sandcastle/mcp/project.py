"""The one project that a server is for."""

import hashlib
from pathlib import Path
from typing import Self

from pydantic import BaseModel

from sandcastle.api.lookup import sandboxes_of
from sandcastle.api.repositories import repository_at
from sandcastle.base.errors import SandcastleError
from sandcastle.base.paths import state_folder
from sandcastle.state.records import Record
from sandcastle.state.repository import Repository, git_answer


class ServedProject(BaseModel, frozen=True):
    folder: Path
    found: Repository | None
    """When the server started."""

    @classmethod
    def at(cls, folder: Path) -> Self:
        if not (folder := folder.expanduser().resolve()).is_dir():  # no shell has seen a client's arguments
            raise SandcastleError(f"There is no folder {folder}.")
        found = repository_at(folder)
        if found and not _owns_its_tree(found):
            raise SandcastleError(
                f"{found.working_tree}/.git leads to {found.git_folder}, which does not know this folder. "
                "If that is its repository, run: git worktree repair"
            )
        return cls(folder=folder, found=found)

    def check_unchanged(self) -> None:
        """An edit to `.git` could otherwise borrow another project's sandboxes and secrets."""
        if repository_at(self.folder) != self.found:
            raise SandcastleError(
                f"The repository of {self.folder} is not the one that this server started with. "
                "The user must look at `.git`, and restart the server."
            )

    @property
    def repository(self) -> Repository:
        if not self.found:
            raise SandcastleError(
                f"{self.folder} is not in a git repository, so only scripts and sessions work here. "
                "The user can name one in the server's command: sc mcp --project DIR"
            )
        return self.found

    def state(self, *parts: str) -> Path:
        identity = self.found.git_folder if self.found else self.folder
        return state_folder("mcp", hashlib.sha256(bytes(identity)).hexdigest()[:12], *parts)

    def records(self) -> list[Record]:
        return sandboxes_of(self.repository)

    def record(self, name: str) -> Record:
        """Unlike the command line, it never looks in other repositories."""
        own = {record.name: record for record in self.records()}
        if name not in own:
            others = f"It has: {', '.join(own)}." if own else "The `start` tool makes one."
            raise SandcastleError(f"This project has no sandbox named {name}. {others}")
        return own[name]


def _owns_its_tree(repository: Repository) -> bool:
    """A `.git` file can name any repository. A real worktree or submodule is also named by it."""
    tree, home = repository.working_tree, repository.git_folder
    if home == tree / ".git":
        return True
    named = [git_answer(home, "config", "core.worktree")]
    listed = (git_answer(home, "worktree", "list", "--porcelain") or "").split("\n")
    named += [line.removeprefix("worktree ") for line in listed if line.startswith("worktree ")]
    return (tree / ".git").exists() and any(each and (home / each).resolve() == tree for each in named)
