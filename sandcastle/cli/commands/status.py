from sandcastle.base.text import say, show_json, show_table
from sandcastle.cli import lease_text as words
from sandcastle.cli import options

_PUT_IN_WORDS = {
    *("seconds_left", "idle_limit_seconds", "stopped_for", "warning", "budget", "cost", "host_cost"),
    *("model_cost", "cost_is_current", "unpriced_calls", "disk_cost_monthly"),
}

app = options.new_app()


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
    rows = {key: value for key, value in found.items() if key not in _PUT_IN_WORDS}
    parts = f"host ${found['host_cost']:.2f}, models ${found['model_cost']:.2f}"
    rows |= {"state": words.state(found), "time left": words.time_left(found)}
    rows |= {"cost": f"{words.cost(found)} ({parts})", "disk": words.disk(found)}
    show_table(list(rows.items()))
    notes = [found["warning"], words.summary(found) if found["state"] == "running" else None, words.ESTIMATES]
    if count := found["unpriced_calls"]:
        notes.append(f"Calls to models with no known price, whose cost is a guess: {count}.")
    say("\n".join(filter(None, notes)))
