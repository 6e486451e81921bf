import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from sandcastle.base.errors import SandcastleError
from sandcastle.base.text import say
from sandcastle.cli import options

app = options.new_app()

_WANTED = {"claude": "An API key, or a token from `claude setup-token`", "codex": "An API key"}


@app.command(context_settings={"allow_extra_args": True})
def login(
    context: typer.Context,
    agent: Annotated[Literal["claude", "codex"], typer.Argument(metavar="claude|codex")],
    chatgpt: Annotated[
        bool, typer.Option("--chatgpt", help="Lend Codex the ChatGPT login that it has on this machine.")
    ] = False,
    yes: options.Yes = False,
) -> None:
    """Give an agent a key, read from a prompt or stdin, that it can use but not read.

    \b
    Examples:
      sc login claude
      sc login codex --chatgpt
    """
    from sandcastle.api.login import key_domain, log_in
    from sandcastle.api.repositories import repository_at
    from sandcastle.secrets.names import MAX_LENGTH

    if context.args:
        raise SandcastleError("Name the agent alone. The key is read from a prompt or stdin.")
    if chatgpt and agent != "codex":
        raise SandcastleError("--chatgpt is for Codex: sc login codex --chatgpt")
    if chatgpt:
        key = None
    elif sys.stdin.isatty():
        key = typer.prompt(f"{_WANTED[agent]}, for {key_domain(agent)}", hide_input=True, err=True)
    else:
        key = sys.stdin.buffer.read(8 * MAX_LENGTH).decode(errors="replace")
    log_in(agent, key, repository_at(Path.cwd()), options.console(yes))
    say(f'Try: sc {agent}, or sc prompt --agent {agent} "TASK"')
