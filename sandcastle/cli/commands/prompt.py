import functools
import sys
from typing import Annotated, Literal

import typer

from sandcastle.base.text import say, show_json
from sandcastle.cli import options

app = options.new_app()


@app.command()
def prompt(
    words: Annotated[list[str], typer.Argument(metavar="TEXT", help="The message, or - to read stdin.")],
    sandbox: options.SandboxOption = None,
    agent: Annotated[
        Literal["claude", "codex"] | None, typer.Option(help="By default, the one last prompted.")
    ] = None,
    new: Annotated[bool, typer.Option("--new", help="Begin a new conversation.")] = False,
    model: Annotated[str | None, typer.Option(help="For this message and later ones.")] = None,
    detach: Annotated[bool, typer.Option("--detach", "-d", help="Return once the host has it.")] = False,
    as_json: options.Json = False,
) -> None:
    """Send a message to an agent, and show its reply.

    It continues the latest conversation. Ctrl-C interrupts the agent; losing the connection does not.

    \b
    Examples:
      sc prompt "add a test and commit it"
      sc prompt --agent codex --new -d "fix the build"
    """
    from host_agent.api.agent_events import MAX_PROMPT
    from sandcastle.agents.conversations import Agents
    from sandcastle.cli import turns

    record = options.chosen_record(sandbox)
    if words == ["-"]:
        words = [sys.stdin.buffer.read(4 * MAX_PROMPT + 4).decode("utf-8-sig", "surrogateescape")]
    console = options.console()
    agents = Agents(record, console)
    send = functools.partial(agents.prompt, " ".join(words), agent=agent, new=new, model=model)
    if detach:
        queued = send()
        if as_json:
            show_json({"conversation": queued.conversation, "turn": queued.turn}, one_line=True)
        named = f" -s {record.name}" if options.chosen_name(sandbox) else ""
        say(f"The agent is on it. For the result, run: sc wait{named}")
        return
    with turns.TurnFollower(record, agents, console, as_json=as_json) as follower:
        queued = send()
        try:
            code = follower.follow(queued)
        except (KeyboardInterrupt, typer.Abort):
            agents.interrupt(queued.conversation, queued.turn)
            say("\nInterrupted.")
            code = turns.INTERRUPTED
    raise typer.Exit(code)
