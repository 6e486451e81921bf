from datetime import datetime
from typing import Annotated, Any

import typer

from sandcastle.cli import options
from sandcastle.cli.printing import inert, show, show_json

app = options.new_app()


@app.command()
def log(
    sandbox: options.SandboxOption = None,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Keep printing as it grows.")] = False,
    denied: Annotated[bool, typer.Option("--denied", help="Only what was refused.")] = False,
    as_json: options.Json = False,
) -> None:
    """Show each decision that the gateway made, with its reason."""
    for entry in options.chosen_sandbox(sandbox).log(follow=follow):
        if denied and entry["verdict"] != "deny":
            continue
        if as_json:
            show_json(entry, one_line=True)
        else:
            show(inert(_describe(dict(entry)), keep=""))


def _describe(entry: dict[str, Any]) -> str:
    from host_agent.policy.decision import place

    when = datetime.fromisoformat(entry["time"]).astimezone().strftime("%b %d %H:%M:%S")
    where = place(entry["domain"], entry.get("port", 443)) + entry.get("path", "")
    remarks = [entry["reason"]]
    remarks += [f"used {name}" for name in entry.get("secrets", ())]
    remarks += [f"{name} was not swapped: {why}" for name, why in entry.get("not_swapped", {}).items()]
    subject = f"{entry.get('method', entry['kind'])} {where}".strip()
    return f"{when}  {entry['verdict']:5}  {subject}  {'; '.join(remarks)}"
