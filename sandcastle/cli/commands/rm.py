from typing import Annotated

import typer

from sandcastle.cli import options
from sandcastle.cli.console import ResultsConsole

app = options.new_app()


@app.command()
def rm(
    name: options.NameArgument = None,
    sandbox: options.SandboxOption = None,
    force: Annotated[
        bool, typer.Option("--force", help="Remove it even if its work cannot be saved.")
    ] = False,
    save_all: Annotated[
        bool, typer.Option("--save-all", help="Save its files outside git even if they come to over 1 GB.")
    ] = False,
    yes: options.Yes = False,
) -> None:
    """Save a sandbox's work to this machine, then delete it.

    \b
    Examples:
      sc rm fix
    """
    from sandcastle.api.sandbox import Sandbox

    console = ResultsConsole(yes=yes or options.leading.yes)
    Sandbox.get(options.chosen_name(name, sandbox), reporter=console).remove(force=force, save_all=save_all)
