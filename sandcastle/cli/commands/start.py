import contextlib
import sys
from pathlib import Path
from typing import Annotated

import typer

from sandcastle.base.errors import SandcastleError
from sandcastle.base.text import say, show
from sandcastle.cli import lease_text, options
from sandcastle.cli.options import sandbox_names
from sandcastle.tui import opening

app = options.new_app()


@app.command()
def start(
    context: typer.Context,
    name: Annotated[
        str | None,
        typer.Argument(metavar="[NAME]", help="Made up if left out.", autocompletion=sandbox_names),
    ] = None,
    sandbox: options.SandboxOption = None,
    on: options.On = None,
    runtime: options.Runtime = None,
    template: options.Template = None,
    ttl: options.Ttl = None,
    budget: options.Budget = None,
    dedicated: options.Dedicated = False,
    from_ref: options.FromRef = None,
    branch: options.Branch = None,
    dirty: options.Dirty = False,
    detach: Annotated[bool, typer.Option("--detach", "-d", help="Do not open the TUI.")] = False,
    yes: options.Yes = False,
) -> None:
    """Make a sandbox on a branch of its own, or resume one.

    With no name it makes a new one, unless the repository's only sandbox is stopped: then it resumes that.

    \b
    Examples:
      sc start
      sc start fix --on ec2 --ttl 4h -d
      sc start --branch 123
    """
    from sandcastle.base.processes import head_start

    ahead = context.with_resource(contextlib.ExitStack())
    if on in (None, "local") and sys.platform == "linux":
        ahead.enter_context(head_start())

    from sandcastle.api import gc, leases
    from sandcastle.api.lookup import sandboxes_of
    from sandcastle.api.repositories import required_repository_at
    from sandcastle.api.sandbox import Sandbox
    from sandcastle.connect import connection, sync_policy

    console, name = options.console(yes), options.chosen_name(name, sandbox)
    repository = required_repository_at(Path.cwd())
    existing = [each for each in sandboxes_of(repository) if not each.one_shot]
    if (
        name is None
        and not (template or dedicated or from_ref or branch or dirty)
        and len(existing) == 1
        and (connection.state_of(existing[0]) == "stopped" or gc.is_abandoned(existing[0]))
    ):
        only = existing[0]
        if on in (None, only.placement.on) and runtime in (None, only.runtime):
            name = only.name
    if record := next((record for record in existing if record.name == name), None):
        if on not in (None, record.placement.on) or runtime not in (None, record.runtime):
            raise SandcastleError(
                f"{name} already runs on {record.placement.on} with {record.runtime}, and cannot move. "
                "Leave those options out to resume it, or choose another name."
            )
        if template not in (None, record.template) or dedicated > record.placement.dedicated:
            raise SandcastleError(f"{name} exists, and --template and --dedicated are for a new sandbox.")
        if from_ref is not None or dirty or branch not in (None, record.branch):
            raise SandcastleError(
                f"{name} already exists, and --from, --branch and --dirty are for a new sandbox. "
                "Leave them out to resume it, or choose another name."
            )
        leases.set_limits(record, ttl, budget)
        started = Sandbox.get(name, reporter=console)
        started.start()
    else:
        started = Sandbox.create(
            name,
            on=on,
            runtime=runtime,
            template=template,
            ttl=ttl,
            budget=budget,
            dedicated=dedicated,
            from_ref=from_ref,
            branch=branch,
            dirty=dirty,
            reporter=console,
        )
    ahead.close()
    others = [record.name for record in existing if record.name != started.name]
    status = started.status()
    show(
        f"{started.name} is running on {status['host']} with {status['runtime']}, on branch {started.branch}."
    )
    say(lease_text.summary(status))
    if others:
        say(f"This repository also has: {', '.join(others)}.")
    sync_policy.retry_pending(repository, console)
    if not detach and opening.has_terminal():
        raise typer.Exit(opening.open_tui(started.name))
    if not record:
        has_project_files = (repository.working_tree / ".sc").exists()
        _suggest(f" -s {started.name}" if others else "", has_project_files=has_project_files)


def _suggest(which: str, *, has_project_files: bool) -> None:
    steps = {
        "sc init": "have the project's dependencies installed",
        f"sc shell{which}": "look around inside",
        "sc login claude": "give an agent a key that it can use but not read",
        f'sc prompt{which} "TASK"': "hand it work",
        f"sc pull{which}": "bring its commits here",
    }
    if has_project_files:
        del steps["sc init"]
    width = max(map(len, steps))
    say("\nTry next:\n" + "\n".join(f"  {command:{width}}  {purpose}" for command, purpose in steps.items()))
