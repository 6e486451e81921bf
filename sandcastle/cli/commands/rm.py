from typing import Annotated

import typer

from sandcastle.cli import options

app = options.new_app()


@app.command()
def rm(
    name: options.NameArgument = None,
    sandbox: options.SandboxOption = None,
    force: Annotated[
        bool, typer.Option("--force", help="Remove it even if its work cannot be saved.")
    ] = False,
    yes: options.Yes = False,
) -> None:
    """Save a sandbox's work to this machine, then delete it.

    \b
    Examples:
      sc rm fix
    """
    options.chosen_sandbox(name, sandbox, yes=yes).remove(force=force)
