from typing import Annotated

import typer

from sandcastle.api.gc import (
    LOST_SANDBOX,
    Leftover,
    interrupted_sandboxes,
    lost_sandboxes,
    of_stray,
    unused_hosts,
)
from sandcastle.base.errors import SandcastleError
from sandcastle.base.reporter import Reporter
from sandcastle.base.text import say, show, show_json
from sandcastle.cli import options
from sandcastle.hosts.ec2 import orphans

app = options.new_app()


@app.command()
def gc(
    force: Annotated[bool, typer.Option("--force", help="Also remove hosts that may hold work.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Only list them, as JSON.")] = False,
    yes: options.Yes = False,
) -> None:
    """Find what sandcastle made that no sandbox uses, here and in each AWS region, and offer to remove it.

    It also finds a sandbox whose record is missing or damaged, and offers to restore the record.

    \b
    Examples:
      sc gc
    """
    console, failed = options.console(yes or force), False
    found = lost_sandboxes(console) + interrupted_sandboxes(console)
    found += unused_hosts()
    try:
        found += map(of_stray, orphans.in_every_region(console))
    except SandcastleError as error:
        say(f"AWS was not searched. {error}")
        failed = orphans.aws_may_be_in_use()
    if as_json:
        show_json([each.as_json() for each in found])
    elif not found:
        say("There is nothing to remove.")
    for each in [] if as_json else found:
        show(f"{each}.")
        try:
            _offer(each, console, force=force)
        except SandcastleError as error:  # the rest should still go
            say(f"sc: {error}")
            failed = True
    raise typer.Exit(failed)


def _offer(found: Leftover, console: Reporter, *, force: bool) -> None:
    if found.kind == LOST_SANDBOX:
        if console.confirm("Restore its record?"):
            found.remove()
        else:
            say("Left as it is. -y restores its record.")
        return
    if found.may_hold_work and not force:
        agreed = console.confirm_in_person("Terminate it, and discard any work on its disk?")
    else:
        agreed = console.confirm("Remove it?")
    if agreed:
        with console.step(f"Removing {found.id}"):
            found.remove()
    elif found.may_hold_work:
        say("Kept. It may hold work, which --force discards.")
    else:
        say("Kept. -y removes it.")
