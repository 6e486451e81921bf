"""The `.sc/` folder of the user's repository."""

from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import StringConstraints

from host_agent.api.base import Strict
from host_agent.api.launch import Resources
from host_agent.policy.rules import Rule

ALLOWLIST = ".sc/allowlist.txt"
CONFIG = ".sc/config.toml"

type VariableName = Annotated[str, StringConstraints(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")]
type PackageName = Annotated[str, StringConstraints(pattern=r"^[a-z0-9][a-z0-9+.-]+(=[A-Za-z0-9+.:~-]+)?$")]
type ImageName = Annotated[str, StringConstraints(pattern=r"^[a-z0-9][A-Za-z0-9_.:/@-]*$")]


class ProjectConfig(Strict):
    format: Literal[1] = 1
    image: ImageName | None = None
    packages: list[PackageName] = []
    web_search: bool = False
    resources: Resources = Resources()
    variables: dict[VariableName, str] = {}


@dataclass(frozen=True)
class Project:
    config: ProjectConfig
    rules: list[Rule]
