"""`sc stop`, `sc rm` and `sc extend`."""

from typing import Annotated

import typer

from sandcastle.api import status_text
from sandcastle.api.sandbox import Sandbox
from sandcastle.base.text import show
from sandcastle.cli import options
from sandcastle.cli.console import ResultsConsole

app = options.new_app()


@app.command()
def stop(name: options.NameArgument = None, sandbox: options.SandboxOption = None) -> None:
    """Stop a sandbox, keeping its files and conversations.

    \b
    Examples:
      sc stop fix
    """
    options.chosen_sandbox(name, sandbox).stop()


@app.command()
def rm(
    name: options.NameArgument = None,
    sandbox: options.SandboxOption = None,
    force: Annotated[
        bool, typer.Option("--force", help="Remove it even if its work cannot be saved.")
    ] = False,
    save_all: Annotated[
        bool, typer.Option("--save-all", help="Save its files outside git even if they come to over 1 GB.")
    ] = False,
    yes: options.Yes = False,
) -> None:
    """Save a sandbox's work to this machine, then delete it.

    \b
    Examples:
      sc rm fix
    """
    console = ResultsConsole(yes=yes or options.leading.yes)
    Sandbox.get(options.chosen_name(name, sandbox), reporter=console).remove(force=force, save_all=save_all)


@app.command()
def extend(
    sandbox: options.SandboxOption = None,
    ttl: Annotated[str | None, typer.Option(metavar="TIME", help="Time to add, such as 2h or 45m.")] = None,
    budget: Annotated[str | None, typer.Option(metavar="DOLLARS", help="Money to add.")] = None,
) -> None:
    """Give a sandbox more time or more money.

    \b
    Examples:
      sc extend --ttl 2h --budget 5
    """
    chosen = options.chosen_sandbox(sandbox)
    chosen.extend(ttl=ttl, budget=budget)
    show(status_text.summary(chosen.status()))
