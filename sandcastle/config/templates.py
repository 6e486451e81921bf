"""A template names a bundle of choices for a new sandbox. The sandbox keeps them as they then were."""

from typing import TYPE_CHECKING

from host_agent.api.base import Strict
from host_agent.api.launch import Resources
from sandcastle.config.aws import DiskSize, InstanceType
from sandcastle.config.lease import LeaseConfig
from sandcastle.config.spellings import ImageName, PackageName, Rules

if TYPE_CHECKING:
    from sandcastle.config.project import ProjectConfig


class Bundle(Strict):
    """The part of a template that is applied at each start."""

    image: ImageName | None = None
    packages: list[PackageName] = []
    resources: Resources | None = None
    secrets: list[str] | None = None
    """The only ones that the sandbox gets. By default, all of the repository's."""

    def includes(self, secret: str) -> bool:
        return self.secrets is None or secret in self.secrets

    def over(self, project: "ProjectConfig") -> "ProjectConfig":
        chosen = {"image": self.image or project.image, "resources": self.resources or project.resources}
        return project.model_copy(update=chosen | {"packages": [*project.packages, *self.packages]})


class Template(Bundle):
    instance_type: InstanceType | None = None
    disk_gb: DiskSize | None = None
    dedicated: bool = False
    rules: Rules = []
    lease: LeaseConfig = LeaseConfig()
