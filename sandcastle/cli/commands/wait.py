from typing import Annotated, Literal

import typer

from sandcastle.api import conversations
from sandcastle.base.text import say
from sandcastle.cli import options, turns

app = options.new_app()


@app.command()
def wait(
    sandbox: options.SandboxOption = None,
    agent: Annotated[
        Literal["claude", "codex"] | None, typer.Option(help="By default, the one last prompted.")
    ] = None,
    as_json: options.Json = False,
    yes: options.Yes = False,
) -> None:
    """Show the reply to the last message, waiting for it if need be.

    Ctrl-C leaves the agent at work.

    \b
    Examples:
      sc wait -s fix
    """
    record, console = options.chosen_record(sandbox), options.console(yes)
    with conversations.last_turn(record, console, agent) as turn:
        try:
            code = turns.follow(turn, record.name, console, as_json=as_json)
        except (KeyboardInterrupt, typer.Abort):
            say("The agent goes on. `sc wait` shows its reply.")
            code = turns.INTERRUPTED
    raise typer.Exit(code)
