"""The one project that a server is for."""

import hashlib
from pathlib import Path
from typing import Self

from pydantic import BaseModel

from sandcastle.api.delegation import owns_its_tree
from sandcastle.api.lookup import Record, Repository, repository_at, sandboxes_of
from sandcastle.base.errors import SandcastleError
from sandcastle.base.paths import state_folder


class ServedProject(BaseModel, frozen=True):
    folder: Path
    found: Repository | None
    """The repository that the folder was in when the server started."""

    @classmethod
    def at(cls, folder: Path) -> Self:
        folder = folder.expanduser().resolve()  # no shell has expanded a client's arguments
        if not folder.is_dir():
            raise SandcastleError(f"There is no folder {folder}.")
        found = repository_at(folder)
        if found and not owns_its_tree(found):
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
