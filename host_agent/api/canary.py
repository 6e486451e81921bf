"""What `sc verify` aims at: things on the host that a sandbox must not get to."""

from host_agent.api.base import Call, Reply
from host_agent.api.commands import Exec

CANARY_SECRET = "SC_VERIFY_CANARY"
"""How the names of the made-up secrets start."""


class ExecInServer(Call):
    """As `Exec`, in the sandbox of a stdio MCP server."""

    server: str
    command: Exec


class OpenCanary(Call):
    """Sends `Canary` at once, and again for each frame that it is sent. It ends with the call."""


class Canary(Reply):
    file: str
    """Beside the sandbox's audit log and its certificate authority's key."""
    address: str
    port: int
    """For TCP, where it answers HTTP, and for UDP."""
    seen: list[str]
    """The start of all that has reached the port."""
