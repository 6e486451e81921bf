"""`sc exec` and `sc cp`."""

import re
from typing import Annotated

import typer

from sandcastle.base.errors import SandcastleError
from sandcastle.base.text import say
from sandcastle.cli import options, terminal

OWN_FAILURE = 125
_IN_A_SANDBOX = re.compile(r"(?P<name>[a-z0-9-]*):(?P<path>.*)", re.S)

app = options.new_app()


@app.command("exec", context_settings={"allow_interspersed_args": False})
def run_command(
    argv: Annotated[list[str], typer.Argument(metavar="-- COMMAND...", show_default=False)],
    sandbox: options.SandboxOption = None,
    root: Annotated[
        bool, typer.Option("--root", help="As root, on Docker. The agent never has root.")
    ] = False,
) -> None:
    """Run a command in the sandbox's clone.

    It passes on stdin, stdout, stderr and the exit code. If sandcastle itself fails, that code is 125.

    \b
    Examples:
      sc exec -- npm test
      sc exec -s fix -- sh -c 'ls | wc -l'
    """
    size = terminal.terminal_size()
    try:
        env = terminal.terminal_variables() if size else {}
        command = options.chosen_sandbox(sandbox).spawn(argv, env=env, tty=size, root=root)
        raise typer.Exit(terminal.attach(command, has_terminal=bool(size)))
    except SandcastleError as error:
        say(f"sc: {error}")
        raise typer.Exit(OWN_FAILURE) from None


@app.command()
def cp(
    sources: Annotated[list[str], typer.Argument(metavar="SOURCE", show_default=False)],
    target: Annotated[str, typer.Argument(metavar="TARGET", show_default=False)],
    sandbox: options.SandboxOption = None,
    yes: options.Yes = False,
) -> None:
    """Copy files and folders into a sandbox, or out of it.

    Write the sandbox's side as NAME:PATH, or :PATH if the repository has one. It is relative to the clone.

    \b
    Examples:
      sc cp notes.md :docs/
      sc cp fix:dist ./preview
    """
    going_in = _IN_A_SANDBOX.fullmatch(target)
    coming_out = list(filter(None, map(_IN_A_SANDBOX.fullmatch, sources)))
    if len(coming_out) != (0 if going_in else len(sources)):
        raise SandcastleError(
            "One side must be in a sandbox, marked by a colon: `sc cp notes.md :docs/` or `sc cp :dist .`. "
            "Begin a local name that has a colon with ./"
        )
    names = (match["name"] or None for match in ([going_in] if going_in else coming_out))
    chosen = options.chosen_sandbox(sandbox, *names, yes=yes)
    into = "/" if len(sources) > 1 else ""
    if going_in:
        for source in sources:
            chosen.copy_in(source, (going_in["path"] or ".") + into)
    for match in coming_out:
        chosen.copy_out(match["path"], target + into)
