"""The MCP servers that a sandbox's agents may use."""

import re
from typing import Annotated

from pydantic import StringConstraints

from host_agent.api.agent_settings import Endpoint
from host_agent.api.base import Strict
from host_agent.api.tool_policy import ToolPolicy

SERVER_NAME = "[A-Za-z][A-Za-z0-9_-]{0,31}"
type ServerName = Annotated[str, StringConstraints(pattern=f"^{SERVER_NAME}$")]

STDIO_DOMAIN = "mcp.sandcastle.internal"
"""Where a sandbox finds its stdio servers. The gateway answers there itself."""
SECRET_REFERENCE = re.compile(r"\$\{(\w+)\}", re.ASCII)


class Remote(Strict):
    at: Endpoint
    """Its path is the whole of the URL's path and query."""
    headers: dict[str, str] = {}
    """Values may hold a `SECRET_REFERENCE`."""


class Program(Strict):
    """A stdio server, and what its own sandbox is given."""

    command: list[str]
    setup: str = ""
    files: dict[str, str] = {}
    variables: dict[str, str] = {}
    rules: list[str] = []


class ToolServer(Strict):
    reached: Remote | Program
    policy: ToolPolicy = ToolPolicy()

    def url(self, name: str) -> str:
        """As the sandbox asks for it."""
        return self.reached.at.url if isinstance(self.reached, Remote) else f"http://{STDIO_DOMAIN}/{name}"


def owner_of(secret_name: str) -> str:
    """The stdio server that alone has the secret `SERVER/NAME`. Empty for one of the sandbox's own."""
    return secret_name.rpartition("/")[0]
