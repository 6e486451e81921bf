"""`sc NAME`, for each coding agent."""

from typing import Annotated

import typer

from sandcastle.api.agents import AgentName, agent_titles
from sandcastle.cli import options
from sandcastle.cli.sessions import open_agent

app = options.new_app()

_HELP = """Open {title}'s own interface in the sandbox, or join it if it is open.

It goes on if the connection drops. Ctrl-] and then d leaves it running.

\b
Examples:
  sc {name} -s fix
"""


def _add_command(name: AgentName, title: str) -> None:
    @app.command(name, help=_HELP.format(name=name, title=title))
    def open_interface(
        arguments: Annotated[list[str] | None, typer.Argument(metavar="[-- ARGUMENT...]")] = None,
        sandbox: options.SandboxOption = None,
    ) -> None:
        raise typer.Exit(open_agent(options.chosen_record(sandbox), name, arguments or ()))


for _name, _title in agent_titles().items():
    _add_command(_name, _title)
