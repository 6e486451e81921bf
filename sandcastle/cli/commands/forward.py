import contextlib
from typing import Annotated

import typer

from sandcastle.base.text import say, show
from sandcastle.cli import options

app = options.new_app()


@app.command()
def forward(
    ports: Annotated[
        list[str],
        typer.Argument(metavar="PORT[:LOCAL]...", help="The port in the sandbox, and the one to open here."),
    ],
    sandbox: options.SandboxOption = None,
) -> None:
    """Forward ports of localhost to a sandbox as plain TCP, until Ctrl-C.

    \b
    Examples:
      sc forward 5432
      sc forward 3000 8000:18000
    """
    from sandcastle.connect.connection import connect
    from sandcastle.ports.forward import parse_forward, run_forwards

    forwards = list(dict.fromkeys(map(parse_forward, ports)))
    record, console = options.chosen_record(sandbox), options.console()
    connect(record, console)

    def tell() -> None:
        for inner, local in forwards:
            show(f"localhost:{local} leads to port {inner} in {record.name}")
        say("Ctrl-C ends it.")

    with contextlib.suppress(KeyboardInterrupt):
        run_forwards(record, forwards, console, tell)
