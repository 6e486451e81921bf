"""`sc ls` and `sc status`."""

from sandcastle.api import orphans, status_text
from sandcastle.api.status import all_statuses, status_of
from sandcastle.base.text import say, show, show_json, show_table
from sandcastle.base.types import Status
from sandcastle.cli import options

_FORMATTED_KEYS = {
    *("seconds_left", "idle_limit_seconds", "stopped_for", "warning", "budget", "cost", "host_cost"),
    *("model_cost", "cost_is_current", "unpriced_calls", "disk_cost_monthly"),
}

app = options.new_app()


def _row(status: Status) -> list[str | None]:
    return [
        status["name"],
        status["repo"],
        status_text.state(status),
        status["agent"],
        status["branch"],
        status["host"],
        status_text.time_left(status),
        status_text.cost(status),
        status_text.disk(status),
    ]


@app.command()
def ls(as_json: options.Json = False) -> None:
    """List the sandboxes of every repository, and any EC2 host that has none.

    \b
    Examples:
      sc ls --json
    """
    statuses = all_statuses(options.console())
    lost = orphans.lost_sandboxes(options.console())
    if as_json:
        show_json(statuses)
    elif statuses:
        heads = ["NAME", "REPO", "STATE", "AGENT", "BRANCH", "HOST", "LEFT", "COST", "DISK"]
        show_table([heads, *map(_row, statuses)])
        say("\n".join([*(each["warning"] for each in statuses if each["warning"]), status_text.ESTIMATES]))
    elif not lost:
        say("There are no sandboxes. `sc start` in a git repository makes one.")
    for message in orphans.newer_records():
        say(message)
    for each in lost:
        (say if as_json else show)(f"{each}. `sc gc` restores it.")
    unused = orphans.unused_resources(options.console())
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
    found = status_of(options.chosen_record(name, sandbox))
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
