from typing import Annotated

import typer

from sandcastle.api import editors
from sandcastle.base.errors import SandcastleError
from sandcastle.base.text import say, show
from sandcastle.cli import options

app = options.new_app()


@app.command()
def code(
    name: options.NameArgument = None,
    sandbox: options.SandboxOption = None,
    tunnel: Annotated[
        bool, typer.Option("--tunnel", help="Through a VS Code tunnel: the default, unless `editor` is set.")
    ] = False,
    ssh: Annotated[bool, typer.Option("--ssh", help="Add an SSH entry, for any editor or tool.")] = False,
    web: Annotated[bool, typer.Option("--web", help="In the browser, with no account.")] = False,
    remove: Annotated[
        bool, typer.Option("--remove", help="End the tunnel, remove the entry, or stop the browser editor.")
    ] = False,
    no_open: Annotated[bool, typer.Option("--no-open", help="Only print the address.")] = False,
    accept_license: Annotated[
        bool, typer.Option("--accept-license", help="Accept the VS Code Server licence without being asked.")
    ] = False,
) -> None:
    """Open a sandbox in VS Code.

    \b
    Examples:
      sc code
      sc code fix --web
      sc code --ssh --remove
    """
    flags: dict[editors.EditorKind, bool] = {"tunnel": tunnel, "ssh": ssh, "web": web}
    asked = [kind for kind, given in flags.items() if given]
    if len(asked) > 1:
        raise SandcastleError("Choose one of --tunnel, --ssh and --web.")
    kind = asked[0] if asked else editors.default_editor()
    record, console = options.chosen_record(name, sandbox), options.console()
    if remove:
        editors.remove_editor(record, kind, console)
        return
    editor = editors.start_editor(record, kind, console, accept_license=accept_license)
    show(editor.address)
    if kind == "ssh":
        say(f"`ssh {editor.address}` now works, as do scp, rsync and editors. The clone is at /workspace.")
        say(
            "A desktop editor trusts its remote end, so a hostile sandbox could run code here; "
            "--web avoids that."
        )
    if not no_open:
        opened = editor.launch()
        if kind == "web" and not opened:
            say("No browser was found. Open the link yourself, or set BROWSER.")
