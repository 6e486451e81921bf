"""`sc diff` and `sc pull`."""

import dataclasses
import os
import sys
from typing import Annotated

import typer

from sandcastle.base.errors import SandcastleError
from sandcastle.base.text import inert, say, show_json, show_table
from sandcastle.cli import options

_COLOURS = {"diff ": "yellow", "+++ ": "yellow", "--- ": "yellow", "@@": "cyan", "+": "green", "-": "red"}

app = options.new_app()


@app.command()
def diff(
    sandbox: options.SandboxOption = None,
    stat: Annotated[bool, typer.Option("--stat", help="Only list the files.")] = False,
    raw: Annotated[
        bool, typer.Option("--raw", help="The exact patch, with binary files, for git apply.")
    ] = False,
    as_json: options.Json = False,
    yes: options.Yes = False,
) -> None:
    """Show the sandbox's own changes, committed or not.

    \b
    Examples:
      sc diff --stat
      sc diff --raw | git apply
    """
    if raw and sys.stdout.isatty():
        raise SandcastleError(
            "--raw does not escape control characters. Send it to a file or to `git apply`."
        )
    changes = options.chosen_sandbox(sandbox, yes=yes).diff(binary=raw)
    if as_json:
        show_json(dataclasses.asdict(changes))
    elif not changes.files and not changes.patch:
        say("Nothing has changed on its branch.")
    elif stat:
        counts = ["binary" if f.added is None else f"+{f.added} -{f.removed}" for f in changes.files]
        show_table([(file.path, count) for file, count in zip(changes.files, counts, strict=True)])
    elif raw and not changes.complete:
        raise SandcastleError("The patch is over 32 MB. Commit in the sandbox and use `sc pull`.")
    elif raw:
        sys.stdout.buffer.write(changes.patch.encode(errors="surrogateescape"))
    else:
        _show_patch(changes.patch)
        if not changes.complete:
            say("The patch was cut off at 32 MB. `sc diff --stat` lists every file.")


def _show_patch(patch: str) -> None:
    altered = False
    for line in patch.removesuffix("\n").split("\n"):
        text = line.removesuffix("\r")
        shown = text if text.isprintable() else inert(text)
        altered |= shown != text
        colour = next((colour for start, colour in _COLOURS.items() if line.startswith(start)), None)
        print((typer.style(shown, fg=colour) if colour and _wants_colour() else shown) + line[len(text) :])
    if altered and not sys.stdout.isatty():
        say("Control characters were escaped. For a patch to apply, use `sc diff --raw`.")


def _wants_colour() -> bool:
    return sys.stdout.isatty() and not os.environ.get("NO_COLOR")


@app.command()
def pull(sandbox: options.SandboxOption = None, yes: options.Yes = False) -> None:
    """Bring the sandbox's branch into this repository.

    \b
    Examples:
      sc pull -s fix
    """
    options.chosen_sandbox(sandbox, yes=yes).pull()
