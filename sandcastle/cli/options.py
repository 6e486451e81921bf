"""The options that several commands take, and their completion."""

import contextlib
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from sandcastle.base.errors import SandcastleError
from sandcastle.cli.console import Console

if TYPE_CHECKING:
    from sandcastle.api.sandbox import Sandbox
    from sandcastle.state.records import Record


APP_STYLE: dict[str, Any] = {
    "rich_markup_mode": None,
    "pretty_exceptions_enable": False,
}

_WHICH = "The sandbox. May be left out when the repository has one."
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Answer yes to routine questions.")]

On = Annotated[str | None, typer.Option(metavar="HOST", help="local, ec2 or ssh://USER@HOST.")]
Runtime = Annotated[Literal["docker", "bubblewrap"] | None, typer.Option(help="What confines it.")]
Template = Annotated[str | None, typer.Option(metavar="NAME", help="A bundle from the config.")]
Ttl = Annotated[str | None, typer.Option(metavar="TIME", help="Stop after this long, such as 2h.")]
Budget = Annotated[str | None, typer.Option(metavar="DOLLARS", help="Stop when this is spent.")]
Dedicated = Annotated[bool, typer.Option("--dedicated", help="Share no EC2 host.")]
FromRef = Annotated[str | None, typer.Option("--from", metavar="REF", help="Start there, not at HEAD.")]
Branch = Annotated[str | None, typer.Option(metavar="NAME|PR", help="Continue this branch or pull request.")]
Dirty = Annotated[bool, typer.Option("--dirty", help="Carry uncommitted and untracked files.")]


def sandbox_names(incomplete: str) -> list[str]:
    """The repository's own, or outside of one, all. It asks no host."""
    from sandcastle.api import lookup
    from sandcastle.state import records
    from sandcastle.state.repository import Repository

    with contextlib.suppress(SandcastleError, OSError):
        repository = Repository.at(Path.cwd())
        found = lookup.sandboxes_of(repository) if repository else records.load_all()
        return sorted({record.name for record in found if record.name.startswith(incomplete)})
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
    """For commands that the public API does not offer."""
    from pathlib import Path

    from sandcastle.api.lookup import find_record

    return find_record(chosen_name(*given), Path.cwd())
