"""The options that several commands take, and their completion.

`sc --help` loads this module, so it imports the API only when a command needs it.
"""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from sandcastle.base.errors import SandcastleError
from sandcastle.cli.console import Console

if TYPE_CHECKING:
    from sandcastle.api.lookup import Record, Repository
    from sandcastle.api.sandbox import Sandbox


APP_STYLE: dict[str, Any] = {
    "rich_markup_mode": None,
    "pretty_exceptions_enable": False,
}

_WHICH = "The sandbox. May be left out when the repository has one."
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Answer yes to routine questions.")]


def sandbox_names(incomplete: str) -> list[str]:
    from sandcastle.api import lookup

    try:
        return sorted(name for name in lookup.names_near(Path.cwd()) if name.startswith(incomplete))
    except (SandcastleError, OSError):
        return []


SandboxOption = Annotated[
    str | None, typer.Option("--sandbox", "-s", metavar="NAME", help=_WHICH, autocompletion=sandbox_names)
]

NameArgument = Annotated[
    str | None,
    typer.Argument(metavar="[NAME]", help=_WHICH, show_default=False, autocompletion=sandbox_names),
]


@dataclass
class _Leading:
    sandbox: str | None = None
    yes: bool = False


leading = _Leading()
"""Options given before the command's name."""


@dataclass(frozen=True)
class Faces:
    """The other front ends, which `sandcastle.__main__` supplies."""

    open_tui: Callable[[str | None], int]
    """Takes the name of a sandbox to show, and returns the exit code."""
    serve_mcp: Callable[[Path], None]


def faces(context: typer.Context) -> Faces:
    supplied: Faces = context.obj
    return supplied


def has_terminal() -> bool:
    return all(map(os.isatty, (0, 1, 2))) and os.environ.get("TERM") != "dumb"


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
    from sandcastle.api.sandbox import Sandbox

    return Sandbox.get(chosen_name(*given), reporter=console(yes))


def chosen_record(*given: str | None) -> "Record":
    """For workflows that are not methods of `Sandbox`."""
    from sandcastle.api.lookup import find_record

    return find_record(chosen_name(*given), Path.cwd())


def chosen_repository(*given: str | None) -> "Repository":
    from sandcastle.api.lookup import find_repository

    return find_repository(chosen_name(*given), Path.cwd())
