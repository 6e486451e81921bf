"""`sc ls`, `sc status`, `sc stop`, `sc rm` and `sc extend`."""

from concurrent.futures import ThreadPoolExecutor
from typing import Annotated, Any

import typer

from sandcastle.api import gc, status_text
from sandcastle.api.sandbox import Sandbox
from sandcastle.base.errors import SandcastleError
from sandcastle.base.text import say, show, show_json, show_table
from sandcastle.cli import options
from sandcastle.cli.console import ResultsConsole

_FORMATTED_KEYS = {
    *("seconds_left", "idle_limit_seconds", "stopped_for", "warning", "budget", "cost", "host_cost"),
    *("model_cost", "cost_is_current", "unpriced_calls", "disk_cost_monthly"),
}

app = options.new_app()


def _status(sandbox: Sandbox) -> dict[str, Any] | None:
    """None if it has just been removed, or cannot be read. The others are still listed."""
    try:
        return dict(sandbox.status())
    except (SandcastleError, OSError) as error:
        if any((each.repo, each.name) == (sandbox.repo, sandbox.name) for each in sandbox.all()):
            say(f"{sandbox.name} ({sandbox.repo}) cannot be listed: {error}")
        return None


@app.command()
def ls(as_json: options.Json = False) -> None:
    """List the sandboxes of every repository, and any EC2 host that has none.

    \b
    Examples:
      sc ls --json
    """
    with ThreadPoolExecutor(16) as pool:
        statuses = list(filter(None, pool.map(_status, Sandbox.all())))
    lost = gc.lost_sandboxes(options.console())
    if as_json:
        show_json(statuses)
    elif statuses:
        heads = ["NAME", "REPO", "STATE", "AGENT", "BRANCH", "HOST", "LEFT", "COST", "DISK"]
        rows = [
            [
                *(
                    each["name"],
                    each["repo"],
                    status_text.state(each),
                    each["agent"],
                    each["branch"],
                    each["host"],
                ),
                *(status_text.time_left(each), status_text.cost(each), status_text.disk(each)),
            ]
            for each in statuses
        ]
        show_table([heads, *rows])
        say("\n".join([*(each["warning"] for each in statuses if each["warning"]), status_text.ESTIMATES]))
    elif not lost:
        say("There are no sandboxes. `sc start` in a git repository makes one.")
    for message in gc.newer_records():
        say(message)
    for each in lost:
        (say if as_json else show)(f"{each}. `sc gc` restores it.")
    unused = gc.unused_resources(options.console())
    for each in unused:
        (say if as_json else show)(f"{each}. `sc gc` removes it.")


@app.command()
def status(
    name: options.NameArgument = None, sandbox: options.SandboxOption = None, as_json: options.Json = False
) -> None:
    """Show a sandbox's state, branch, host, time left and cost.

    \b
    Examples:
      sc status fix --json
    """
    found = options.chosen_sandbox(name, sandbox).status()
    if as_json:
        show_json(found)
        return
    rows = {key: value for key, value in found.items() if key not in _FORMATTED_KEYS}
    parts = f"host ${found['host_cost']:.2f}, models ${found['model_cost']:.2f}"
    rows |= {"state": status_text.state(found), "time left": status_text.time_left(found)}
    rows |= {"cost": f"{status_text.cost(found)} ({parts})", "disk": status_text.disk(found)}
    show_table(list(rows.items()))
    notes = [
        found["warning"],
        status_text.summary(found) if found["state"] == "running" else None,
        status_text.ESTIMATES,
    ]
    if count := found["unpriced_calls"]:
        notes.append(f"Calls to models with no known price, whose cost is a guess: {count}.")
    say("\n".join(filter(None, notes)))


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
