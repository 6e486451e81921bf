from typing import Annotated

import typer

from sandcastle.cli import options
from sandcastle.cli.printing import say, show, show_json
from sandcastle.errors import SandcastleError

app = options.new_app()


@app.command()
def gc(
    force: Annotated[bool, typer.Option("--force", help="Also remove hosts that may hold work.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Only list them, as JSON.")] = False,
    yes: options.Yes = False,
) -> None:
    """Find what sandcastle made that no sandbox uses, here and in each AWS region, and offer to remove it.

    \b
    Examples:
      sc gc
    """
    from sandcastle.hosts import leftovers
    from sandcastle.hosts.ec2 import strays

    console, failed = options.console(yes or force), False
    found = leftovers.interrupted_sandboxes(console) + leftovers.unused_hosts()
    try:
        found += map(leftovers.of_stray, strays.in_every_region(console))
    except SandcastleError as error:
        say(f"AWS was not searched. {error}")
        failed = strays.aws_may_be_in_use()
    if as_json:
        show_json([each.as_json() for each in found])
    elif not found:
        say("There is nothing to remove.")
    for each in [] if as_json else found:
        show(f"{each}.")
        if each.may_hold_work and not force:
            agreed = console.confirm_in_person("Terminate it, and discard any work on its disk?")
        else:
            agreed = console.confirm("Remove it?")
        if not agreed:
            say(
                "Kept. It may hold work, which --force discards."
                if each.may_hold_work
                else "Kept. -y removes it."
            )
            continue
        try:
            with console.step(f"Removing {each.id}"):
                each.remove()
        except SandcastleError as error:  # the rest should still go
            say(f"sc: {error}")
            failed = True
    raise typer.Exit(failed)
