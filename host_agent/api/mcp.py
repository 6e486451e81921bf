"""The MCP servers that a sandbox's agents may use, and the policy for each."""

import functools
import re
from typing import Annotated, Any, Literal, Self

from pydantic import (
    Field,
    FiniteFloat,
    StrictBool,
    StrictInt,
    StringConstraints,
    field_validator,
    model_validator,
)
from pydantic_core import SchemaError, SchemaValidator, core_schema

from host_agent.api.agent_settings import Endpoint
from host_agent.api.base import Strict

type ToolAction = Literal["allow", "ask", "deny"]
type Window = Literal["second", "minute", "hour", "day"]
type NamePattern = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9_.:/*-]{1,128}$")]
"""`*` stands for any run of characters."""


SERVER_NAME = "[A-Za-z][A-Za-z0-9_-]{0,31}"
type ServerName = Annotated[str, StringConstraints(pattern=f"^{SERVER_NAME}$")]

STDIO_DOMAIN = "mcp.sandcastle.internal"
"""Where a sandbox finds its stdio servers. The gateway answers there itself."""
SECRET_REFERENCE = re.compile(r"\$\{(\w+)\}", re.ASCII)


@functools.lru_cache(maxsize=256)
def whole_match(pattern: str) -> SchemaValidator:
    """Matches in linear time, since the text is untrusted."""
    SchemaValidator(core_schema.str_schema(pattern=pattern))  # alone, or `a)|(b` would escape the anchors
    return SchemaValidator(core_schema.str_schema(pattern=rf"\A(?:{pattern})\z", strict=True))


class Condition(Strict):
    """Every part that is given must hold, and for a list, of each item."""

    one_of: list[StrictBool | StrictInt | FiniteFloat | str] | None = None
    matches: str | None = None
    min: FiniteFloat | None = None
    max: FiniteFloat | None = None
    optional: bool = False
    absent: bool = False

    @field_validator("matches")
    @classmethod
    def _compiles(cls, pattern: str | None) -> str | None:
        try:
            whole_match(pattern or "")
        except SchemaError as error:
            cause = str(error).rpartition("error: ")[2]
            raise ValueError(f"this is not a regular expression that can be used: {cause}") from None
        return pattern


class Limit(Strict):
    max: int = Field(ge=1, le=100_000)
    window: Window
    counter: str | None = None
    """Limits with the same counter and window count each other's calls."""
    scope: Literal["grant"] = "grant"
    """One sandbox's use of one server."""


class ToolRule(Strict):
    action: ToolAction = "allow"
    reason: str = Field(default="", max_length=500)
    arguments: dict[str, Condition] = {}
    """By name, with dots leading into objects."""
    limits: list[Limit] = []

    @model_validator(mode="before")
    @classmethod
    def _from_action_name(cls, given: Any) -> Any:
        return {"action": given} if isinstance(given, str) else given

    @model_validator(mode="after")
    def _is_unambiguous(self) -> Self:
        if self.action == "deny" and (self.arguments or self.limits):
            raise ValueError("a denied tool is always denied, so it takes no `arguments` or `limits`")
        return self


class McpPolicy(Strict):
    version: Literal["1", 1] = "1"
    default: ToolAction = "deny"
    tools: dict[NamePattern, ToolRule] = {}
    limits: list[Limit] = []
    """Over all tools together."""
    resources: list[str] = []
    """Patterns of the URIs that may be read."""
    prompts: list[NamePattern] = []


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


class McpServer(Strict):
    reached: Remote | Program
    policy: McpPolicy = McpPolicy()

    def url(self, name: str) -> str:
        """The URL that the sandbox uses for this server."""
        return self.reached.at.url if isinstance(self.reached, Remote) else f"http://{STDIO_DOMAIN}/{name}"


def owner_of(secret_name: str) -> str:
    """The stdio server that alone has the secret `SERVER/NAME`. Empty for one of the sandbox's own."""
    return secret_name.rpartition("/")[0]
