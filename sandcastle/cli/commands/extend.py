from typing import Annotated

import typer

from sandcastle.base.text import show
from sandcastle.cli import options

app = options.new_app()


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
    from sandcastle.cli import lease_text

    chosen = options.chosen_sandbox(sandbox)
    chosen.extend(ttl=ttl, budget=budget)
    show(lease_text.summary(chosen.status()))
