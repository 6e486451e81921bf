"""What the commands that change or show policy have in common."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sandcastle.cli import options

if TYPE_CHECKING:
    from host_agent.policy.rules import Rule
    from sandcastle.git.repository import Repository

Only = Annotated[bool, typer.Option("--only", help="For one sandbox alone. The allowlist is not changed.")]


def chosen_repository(sandbox: str | None) -> "Repository":
    """The named sandbox's, or else the one that the user is in."""
    from sandcastle.policy.acceptance import repository_of
    from sandcastle.repositories import required_repository_at

    if options.chosen_name(sandbox):
        return repository_of(options.chosen_record(sandbox))
    return required_repository_at(Path.cwd())


def add_rules(rules: "list[Rule]", sandbox: str | None, *, only: bool, heading: str | None = None) -> None:
    from sandcastle.policy import changes

    if only:
        changes.add_to_sandbox(options.chosen_record(sandbox), rules, options.console())
    else:
        changes.add_to_repository(chosen_repository(sandbox), rules, options.console(), heading)
