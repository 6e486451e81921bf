from typing import TYPE_CHECKING, Any

from sandcastle.base.errors import SandcastleError
from sandcastle.base.text import say, show, show_json, show_table
from sandcastle.cli import options

if TYPE_CHECKING:
    from sandcastle.api.sandbox import Sandbox

app = options.new_app()


def _status(sandbox: "Sandbox") -> dict[str, Any] | None:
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
    from concurrent.futures import ThreadPoolExecutor

    from sandcastle.api import gc
    from sandcastle.api.sandbox import Sandbox
    from sandcastle.cli import lease_text as words
    from sandcastle.hosts.ec2 import orphans
    from sandcastle.state import lost_records

    with ThreadPoolExecutor(16) as pool:
        statuses = list(filter(None, pool.map(_status, Sandbox.all())))
    lost = gc.lost_sandboxes(options.console())
    if as_json:
        show_json(statuses)
    elif statuses:
        heads = ["NAME", "REPO", "STATE", "AGENT", "BRANCH", "HOST", "LEFT", "COST", "DISK"]
        rows = [
            [
                *(each["name"], each["repo"], words.state(each), each["agent"], each["branch"], each["host"]),
                *(words.time_left(each), words.cost(each), words.disk(each)),
            ]
            for each in statuses
        ]
        show_table([heads, *rows])
        say("\n".join([*(each["warning"] for each in statuses if each["warning"]), words.ESTIMATES]))
    elif not lost:
        say("There are no sandboxes. `sc start` in a git repository makes one.")
    for message in lost_records.newer_records():
        say(message)
    for each in lost:
        (say if as_json else show)(f"{each}. `sc gc` restores it.")
    unused = [*gc.unused_hosts(), *map(gc.of_stray, orphans.where_likely(options.console()))]
    for each in unused:
        (say if as_json else show)(f"{each}. `sc gc` removes it.")
