from typing import Annotated

import typer

from sandcastle.base.text import show
from sandcastle.cli import options

app = options.new_app()


@app.command()
def fork(
    name: Annotated[
        str | None, typer.Argument(metavar="[NEW-NAME]", help="Made up if left out.", show_default=False)
    ] = None,
    sandbox: options.SandboxOption = None,
    yes: options.Yes = False,
) -> None:
    """Start a new sandbox from another's present files, on a branch of its own.

    \b
    Examples:
      sc fork second-try -s fix
    """
    source = options.chosen_sandbox(sandbox, yes=yes)
    forked = source.fork(name)
    show(f"{forked.name} is running with the files of {source.name}, on branch {forked.branch}.")
