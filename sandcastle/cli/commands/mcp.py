from pathlib import Path
from typing import Annotated

import typer

from sandcastle.base.text import say
from sandcastle.cli import options

app = options.new_app()


@app.command()
def mcp(
    context: typer.Context,
    project: Annotated[
        Path,
        typer.Option(metavar="DIR", help="The project's folder, if not this one.", show_default=False),
    ] = Path(),
) -> None:
    """Offer this project's sandboxes to an agent, as an MCP server on stdin and stdout.

    The agent's client starts it. To set up Claude Code: `claude mcp add sandcastle -- sc mcp`.

    \b
    Examples:
      sc mcp
      sc mcp --project ~/code/shop
    """
    if options.console().attended:
        say("Waiting for an MCP client. To set one up: claude mcp add sandcastle -- sc mcp")
    options.faces(context).serve_mcp(project)
