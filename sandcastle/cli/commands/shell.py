from typing import Annotated

import typer

from sandcastle.cli import options
from sandcastle.cli.sessions import open_shell

app = options.new_app()


@app.command()
def shell(
    sandbox: options.SandboxOption = None,
    session: Annotated[str, typer.Option(metavar="NAME", help="Another name gives another shell.")] = "shell",
) -> None:
    """Open a shell in the sandbox, or join the one that is open.

    It goes on if the connection drops. Ctrl-] and then d leaves it running.

    \b
    Examples:
      sc shell
      sc shell --session server
    """
    raise typer.Exit(open_shell(options.chosen_record(sandbox), session))
