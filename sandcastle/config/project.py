"""The `.sc/` folder of the user's repository."""

from dataclasses import dataclass, field
from typing import Literal

from host_agent.api.base import Strict
from host_agent.api.launch import Resources
from host_agent.api.tools import ServerName, ToolServer
from host_agent.policy.rules import Rule
from sandcastle.config.git import GitConfig
from sandcastle.config.lease import LeaseConfig
from sandcastle.config.mcp import ServerConfig
from sandcastle.config.spellings import ImageName, PackageName, VariableName
from sandcastle.config.templates import Template

ALLOWLIST = ".sc/allowlist.txt"
CONFIG = ".sc/config.toml"


class ProjectConfig(Strict):
    format: Literal[1] = 1
    image: ImageName | None = None
    packages: list[PackageName] = []
    web_search: bool = False
    resources: Resources = Resources()
    lease: LeaseConfig = LeaseConfig()
    templates: dict[str, Template] = {}
    variables: dict[VariableName, str] = {}
    git: GitConfig = GitConfig()
    mcp_servers: dict[ServerName, ServerConfig] = {}


@dataclass(frozen=True)
class Project:
    config: ProjectConfig
    rules: list[Rule]
    servers: dict[str, ToolServer] = field(default_factory=dict)
