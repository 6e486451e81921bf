"""What the commands that change or show policy have in common."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sandcastle.cli import options

if TYPE_CHECKING:
    from host_agent.policy.rules import Rule
    from sandcastle.state.repository import Repository

Only = Annotated[bool, typer.Option("--only", help="For one sandbox alone. The allowlist is not changed.")]


def chosen_repository(sandbox: str | None) -> "Repository":
    """The named sandbox's, or else the one that the user is in."""
    from sandcastle.api.repositories import required_repository_at
    from sandcastle.policy.accepted import repository_of

    if options.chosen_name(sandbox):
        return repository_of(options.chosen_record(sandbox))
    return required_repository_at(Path.cwd())


def add_rules(rules: "list[Rule]", sandbox: str | None, *, only: bool, heading: str | None = None) -> None:
    from sandcastle.api import policy_changes

    if only:
        policy_changes.add_to_sandbox(options.chosen_record(sandbox), rules, options.console())
    else:
        policy_changes.add_to_repository(chosen_repository(sandbox), rules, options.console(), heading)
