"""`sc NAME`, for each coding agent."""

from typing import Annotated

import typer

from sandcastle.api.agents import AgentName, agent_titles
from sandcastle.cli import options
from sandcastle.cli.sessions import open_agent

_HELP = """Open {title}'s own interface in the sandbox, or join it if it is open.

It goes on if the connection drops. Ctrl-] and then d leaves it running.

\b
Examples:
  sc {name} -s fix
"""


def app_for(name: AgentName) -> typer.Typer:
    app = options.new_app()

    @app.command(name, help=_HELP.format(name=name, title=agent_titles()[name]))
    def open_interface(
        arguments: Annotated[list[str] | None, typer.Argument(metavar="[-- ARGUMENT...]")] = None,
        sandbox: options.SandboxOption = None,
    ) -> None:
        raise typer.Exit(open_agent(options.chosen_record(sandbox), name, arguments or ()))

    return app
