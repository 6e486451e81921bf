"""VS Code in the browser, and through Microsoft's tunnel service."""

from pydantic import Field

from host_agent.api.base import Call, Reply, Strict

TUNNEL_SECRET = "SC_VSCODE_TUNNEL_TOKEN"
_SERVICE = "rel.tunnels.api.visualstudio.com"


class Tunnel(Strict):
    """A tunnel that the host registered. None of it comes from the sandbox."""

    name: str = Field(pattern=r"^[a-z0-9_-]{1,20}$")
    id: str = Field(pattern=r"^[a-z0-9-]{1,64}$")
    cluster: str = Field(pattern=r"^[a-z0-9]{1,16}$")
    cli_commit: str = Field(pattern=r"^[0-9a-f]{40}$")

    @property
    def api_domain(self) -> str:
        return f"{self.cluster}.{_SERVICE}"

    @property
    def relay_domain(self) -> str:
        return f"{self.cluster}-data.{_SERVICE}"


class Progress(Reply):
    """The last reply has no `step` or `note`."""

    step: str | None = None
    note: str | None = None
    tunnel: Tunnel | None = None
    token: str | None = Field(default=None, repr=False)


class StartWebEditor(Call):
    channel: str | None = None
    """A mirror of conda-forge."""


class StopWebEditor(Call):
    pass


class RegisterTunnel(Call):
    """Logs in if need be, on the host. The last reply has the tunnel and the login's token."""

    name: str
    known: Tunnel | None = None
    token: str | None = Field(default=None, repr=False)


class AwaitTunnel(Call):
    """Answered once the tunnel in the sandbox's settings is connected."""
