from sandcastle.cli import options
from sandcastle.cli.printing import say, show_json, show_table

_COLUMNS = ("name", "repo", "state", "agent", "branch", "host")

app = options.new_app()


@app.command()
def ls(as_json: options.Json = False) -> None:
    """List the sandboxes of every repository."""
    from concurrent.futures import ThreadPoolExecutor

    from sandcastle.sandbox import Sandbox

    with ThreadPoolExecutor(16) as pool:
        statuses = list(pool.map(Sandbox.status, Sandbox.all()))
    if as_json:
        show_json(statuses)
    elif statuses:
        show_table(
            [[column.upper() for column in _COLUMNS], *([row[c] for c in _COLUMNS] for row in statuses)]
        )
    else:
        say("There are no sandboxes. `sc start` in a git repository makes one.")
