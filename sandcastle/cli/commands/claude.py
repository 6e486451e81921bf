from typing import Annotated

import typer

from sandcastle.cli import options

app = options.new_app()


@app.command()
def claude(
    arguments: Annotated[list[str] | None, typer.Argument(metavar="[-- ARGUMENT...]")] = None,
    sandbox: options.SandboxOption = None,
) -> None:
    """Open Claude Code's own interface in the sandbox, or join it if it is open.

    It goes on if the connection drops. Ctrl-] and then d leaves it running.

    \b
    Examples:
      sc claude -s fix
    """
    from sandcastle.cli.sessions import open_agent

    raise typer.Exit(open_agent(options.chosen_record(sandbox), "claude", arguments or ()))
