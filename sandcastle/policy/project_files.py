"""The text of a repository's `.sc/` folder, as it is on disk or as it was accepted."""

import difflib
from pathlib import Path

from pydantic import BaseModel

from host_agent.policy.parser import parse_rules
from host_agent.policy.rules import RuleError
from sandcastle.config.project import ALLOWLIST, CONFIG, Project, ProjectConfig
from sandcastle.config.reading import parse_toml, read_text
from sandcastle.errors import SandcastleError

SETUP = ".sc/setup.sh"
START = ".sc/start.sh"

PATHS = {"allowlist": ALLOWLIST, "config": CONFIG, "setup": SETUP, "start": START}


def own_path(working_tree: Path, name: str) -> Path:
    """A link that arrived by git could have `sc` send or overwrite any file of the laptop."""
    path = working_tree / name
    for part in (path.parent, path):
        if part.is_symlink():
            raise SandcastleError(f"{part} is a link, which sandcastle does not follow. Put a copy there.")
    return path


class ProjectFiles(BaseModel, extra="allow"):
    """Each is empty if there is no such file, and has Unix line ends and no byte-order mark."""

    allowlist: str = ""
    config: str = ""
    setup: str = ""
    start: str = ""

    @classmethod
    def read(cls, working_tree: Path) -> "ProjectFiles":
        return cls(**{key: read_text(own_path(working_tree, name)) for key, name in PATHS.items()})

    def parse(self) -> Project:
        try:
            rules = parse_rules(self.allowlist, ALLOWLIST)
        except RuleError as error:
            raise SandcastleError(str(error)) from None
        return Project(parse_toml(ProjectConfig, self.config, CONFIG), rules)

    def changes_since(self, old: "ProjectFiles") -> str:
        """For a person to read."""
        shown = []
        for key, name in PATHS.items():
            before, after = (getattr(files, key).removesuffix("\n") for files in (old, self))
            was, now = before.split("\n") if before else [], after.split("\n") if after else []
            if lines := list(difflib.unified_diff(was, now, n=1, lineterm=""))[3:]:
                shown += [name, *("  ..." if line[0] == "@" else f"  {line[0]} {line[1:]}" for line in lines)]
        return "\n".join(shown)
