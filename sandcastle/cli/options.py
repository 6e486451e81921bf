"""What many commands take."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

import typer

from sandcastle.cli.completion import sandbox_names
from sandcastle.cli.console import Console
from sandcastle.errors import SandcastleError

if TYPE_CHECKING:
    from sandcastle.records import Record
    from sandcastle.sandbox import Sandbox

APP_STYLE: dict[str, Any] = {
    "rich_markup_mode": None,
    "pretty_exceptions_enable": False,
}

_WHICH = "The sandbox. May be left out when the repository has one."
SandboxOption = Annotated[
    str | None, typer.Option("--sandbox", "-s", metavar="NAME", help=_WHICH, autocompletion=sandbox_names)
]
NameArgument = Annotated[
    str | None,
    typer.Argument(metavar="[NAME]", help=_WHICH, show_default=False, autocompletion=sandbox_names),
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Answer yes to routine questions.")]


@dataclass
class _Leading:
    sandbox: str | None = None
    yes: bool = False


leading = _Leading()
"""Options given before the command's name."""


def new_app(**settings: Any) -> typer.Typer:
    return typer.Typer(add_completion=False, **APP_STYLE, **settings)


def console(yes: bool = False) -> Console:
    return Console(yes=yes or leading.yes)


def chosen_name(*given: str | None) -> str | None:
    names = {name for name in (*given, leading.sandbox) if name is not None}
    if len(names) > 1:
        raise SandcastleError(f"Name one sandbox, not {' and '.join(sorted(names))}.")
    return names.pop() if names else None


def chosen_sandbox(*given: str | None, yes: bool = False) -> "Sandbox":
    from sandcastle.sandbox import Sandbox

    return Sandbox.get(chosen_name(*given), reporter=console(yes))


def chosen_record(*given: str | None) -> "Record":
    """For commands that the public API does not offer."""
    from pathlib import Path

    from sandcastle.lookup import find_record

    return find_record(chosen_name(*given), Path.cwd())
