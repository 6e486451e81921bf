import re
from typing import Annotated

import typer

from sandcastle.base.errors import SandcastleError
from sandcastle.cli import options

_IN_A_SANDBOX = re.compile(r"(?P<name>[a-z0-9-]*):(?P<path>.*)", re.S)

app = options.new_app()


@app.command()
def cp(
    sources: Annotated[list[str], typer.Argument(metavar="SOURCE", show_default=False)],
    target: Annotated[str, typer.Argument(metavar="TARGET", show_default=False)],
    sandbox: options.SandboxOption = None,
    yes: options.Yes = False,
) -> None:
    """Copy files and folders into a sandbox, or out of it.

    Write the sandbox's side as NAME:PATH, or :PATH if the repository has one. It is relative to the clone.

    \b
    Examples:
      sc cp notes.md :docs/
      sc cp fix:dist ./preview
    """
    going_in = _IN_A_SANDBOX.fullmatch(target)
    coming_out = list(filter(None, map(_IN_A_SANDBOX.fullmatch, sources)))
    if len(coming_out) != (0 if going_in else len(sources)):
        raise SandcastleError(
            "One side must be in a sandbox, marked by a colon: `sc cp notes.md :docs/` or `sc cp :dist .`. "
            "Begin a local name that has a colon with ./"
        )
    names = (match["name"] or None for match in ([going_in] if going_in else coming_out))
    chosen = options.chosen_sandbox(sandbox, *names, yes=yes)
    into = "/" if len(sources) > 1 else ""
    if going_in:
        for source in sources:
            chosen.copy_in(source, (going_in["path"] or ".") + into)
    for match in coming_out:
        chosen.copy_out(match["path"], target + into)
