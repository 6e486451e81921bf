"""What a sandbox's record keeps of where its clone came from."""

from collections.abc import Iterable
from pathlib import Path

from pydantic import BaseModel

from host_agent.api.git import GitAccess, TrustedHistory
from sandcastle.git.addresses import remote_repository
from sandcastle.git.base import Base


class Checkout(BaseModel, extra="allow", defer_build=True):
    """The clone itself, or a repository within it such as a submodule."""

    path: str = "."
    source: Path
    """The repository on the laptop that has its objects."""
    commit: str | None
    uncommitted: str | None = None
    """A commit whose tree is laid over the files."""
    is_filtered: bool = False
    """The files of `uncommitted` have been through the laptop's git filters."""
    remotes: dict[str, str] = {}


class Origin(BaseModel, extra="allow", defer_build=True):
    checkouts: list[Checkout] = []
    """Each comes after the one that holds it."""
    push_remote: str | None = None
    push_address: str | None = None
    readable: list[str] = []
    continues: bool = False
    """The user chose a branch that already existed."""
    base: Base | None = None
    """None in a record from before it was kept."""
    placeholders: dict[str, str] = {}
    """Those that the carried files hold, by the secret's name."""

    def access(self, branch: str, also_readable: Iterable[str]) -> GitAccess:
        addresses = self.checkouts[0].remotes if self.checkouts else {}
        return GitAccess(
            own=remote_repository(self.push_address) if self.push_address else None,
            branch=branch,
            continues=self.continues,
            readable=[remote_repository(each) for each in dict.fromkeys([*self.readable, *also_readable])],
            trusted=self.base.trusted_history(self.push_remote, addresses) if self.base else TrustedHistory(),
        )
