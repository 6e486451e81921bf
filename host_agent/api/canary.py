"""What `sc verify` aims at: things on the host that a sandbox must not get to."""

from host_agent.api.base import Call, Reply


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
