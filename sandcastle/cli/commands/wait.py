import contextlib
from typing import Annotated, Literal

import typer

from sandcastle.cli import options
from sandcastle.cli.printing import say
from sandcastle.errors import SandcastleError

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
    """
    from host_agent.api.agents import Queued
    from sandcastle.agents.conversations import Agents
    from sandcastle.cli import turns
    from sandcastle.lifecycle import reaching

    record, console = options.chosen_record(sandbox), options.console(yes)
    running = reaching.running(record, console)
    with contextlib.nullcontext() if running else reaching.reading(record, console) as offline:
        agents = Agents(record, console, offline)
        fitting = [each for each in agents.conversations().conversations if agent in (None, each.agent)]
        if not fitting:
            raise SandcastleError(f'There is nothing to wait for in {record.name}. Try: sc prompt "TASK"')
        latest = fitting[-1]
        if latest.activity != "finished" and offline:
            raise SandcastleError(f"{record.name} stopped in mid-turn. Run: sc start {record.name}")
        first = min(latest.last_turn, latest.asked.number) if latest.asked else latest.last_turn
        follower = turns.TurnFollower(record, agents, console, as_json=as_json, watch=not offline)
        try:
            with follower:
                code = follower.follow(Queued(conversation=latest.id, turn=latest.last_turn, after=first - 1))
        except (KeyboardInterrupt, typer.Abort):
            say("The agent goes on. `sc wait` shows its reply.")
            code = turns.INTERRUPTED
    raise typer.Exit(code)
