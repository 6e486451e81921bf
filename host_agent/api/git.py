"""What a sandbox may do at its git host."""

from host_agent.api.base import Strict

GITHUB = "github.com"
GIT_CONFIG = "/run/sandcastle/gitconfig"
"""Inside the sandbox: the part of git's configuration that follows the secrets."""


class RemoteRepository(Strict):
    domain: str
    port: int | None = None
    """None for the default HTTP or HTTPS port."""
    path: str
    """Decoded, with no outer slash and no `.git`: `acme/shop`."""

    def __str__(self) -> str:
        return f"{self.domain}{f':{self.port}' if self.port else ''}/{self.path}"


class TrustedHistory(Strict):
    """Sources of CI definitions that need no approval, besides the default branch and the sandbox's own."""

    commits: list[str] = []
    """The newest that the sandbox started with and that were already on the remote."""
    branches: list[str] = []
    """The branch that it started from."""
    upstreams: list[RemoteRepository] = []
    """Repositories that its own is a fork of."""


class GitAccess(Strict):
    """The default lets nothing be pushed."""

    own: RemoteRepository | None = None
    branch: str = ""
    continues: bool = False
    """The user chose a branch that already existed."""
    readable: list[RemoteRepository] = []
    """Other repositories that the user's token may read."""
    trusted: TrustedHistory = TrustedHistory()
