from typing import Annotated

import typer

from sandcastle.base.text import say, show
from sandcastle.cli import options

app = options.new_app()


@app.command("open")
def open_port(
    port: Annotated[int, typer.Argument(min=1, max=65535, metavar="PORT", help="The port in the sandbox.")],
    sandbox: options.SandboxOption = None,
) -> None:
    """Open one of a sandbox's servers in the browser.

    \b
    Examples:
      sc open 3000
    """
    from sandcastle.connect.connection import connect
    from sandcastle.ports.urls import listening, open_in_browser, url_of

    record, console = options.chosen_record(sandbox), options.console()
    if port not in listening(connect(record, console)):
        say(f"Nothing is listening on port {port} in {record.name} yet.")
    url = url_of(record, port, console)
    show(url)
    say(f"If the name does not resolve: `sc forward {port} -s {record.name}`, then http://localhost:{port}")
    if not open_in_browser(url):
        say("No browser was found. Open the address yourself, or set BROWSER.")
