from typing import Annotated

import typer

from sandcastle.cli import options
from sandcastle.cli.printing import say, show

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
    from sandcastle.lifecycle.reaching import connect
    from sandcastle.ports.browser import open_in_browser
    from sandcastle.ports.urls import listening, url_of

    record, console = options.chosen_record(sandbox), options.console()
    if port not in listening(connect(record, console)):
        say(f"Nothing is listening on port {port} in {record.name} yet.")
    url = url_of(record, port, console)
    show(url)
    say(f"If the name does not resolve: `sc forward {port} -s {record.name}`, then http://localhost:{port}")
    if not open_in_browser(url):
        say("No browser was found. Open the address yourself, or set BROWSER.")
