from typing import Annotated

import typer

from sandcastle.cli import options

app = options.new_app()


@app.command()
def codex(
    arguments: Annotated[list[str] | None, typer.Argument(metavar="[-- ARGUMENT...]")] = None,
    sandbox: options.SandboxOption = None,
) -> None:
    """Open Codex's own interface in the sandbox, or join it if it is open.

    It goes on if the connection drops. Ctrl-] and then d leaves it running.

    \b
    Examples:
      sc codex -s fix
    """
    from sandcastle.cli.sessions import open_agent

    raise typer.Exit(open_agent(options.chosen_record(sandbox), "codex", arguments or ()))
