from typing import TYPE_CHECKING, Annotated

import typer

from sandcastle.base.errors import SandcastleError
from sandcastle.base.text import say, show
from sandcastle.cli import options

if TYPE_CHECKING:
    from sandcastle.base.reporter import Reporter
    from sandcastle.state.records import Record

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
    from sandcastle.config.user import load_user_config

    asked = [way for way, wanted in {"tunnel": tunnel, "ssh": ssh, "web": web}.items() if wanted]
    if len(asked) > 1:
        raise SandcastleError("Choose one of --tunnel, --ssh and --web.")
    way = asked[0] if asked else load_user_config().editor
    record, console = options.chosen_record(name, sandbox), options.console()
    if remove:
        _remove(way, record, console)
    elif way == "web":
        _in_browser(record, console, launch=not no_open)
    elif way == "ssh":
        _over_ssh(record, console, launch=not no_open)
    else:
        _through_tunnel(record, console, launch=not no_open, accept_licence=accept_license)


def _in_browser(record: "Record", console: "Reporter", *, launch: bool) -> None:
    from sandcastle.editors import web
    from sandcastle.ports.urls import open_in_browser

    show(link := web.start(record, console))
    if launch and not open_in_browser(link):
        say("No browser was found. Open the link yourself, or set BROWSER.")


def _over_ssh(record: "Record", console: "Reporter", *, launch: bool) -> None:
    from sandcastle.editors import desktop, ssh

    show(alias := ssh.set_up(record, console))
    say(f"`ssh {alias}` now works, as do scp, rsync and editors. The clone is at /workspace.")
    say(
        "A desktop editor trusts its remote end, so a hostile sandbox could run code here; --web avoids that."
    )
    if launch:
        desktop.open_remote(f"ssh-remote+{alias}")


def _through_tunnel(record: "Record", console: "Reporter", *, launch: bool, accept_licence: bool) -> None:
    from sandcastle.editors import desktop, tunnel

    name = tunnel.start(record, console, accept_licence=accept_licence)
    show(f"https://vscode.dev/tunnel/{name}/workspace")
    if launch:
        desktop.open_remote(f"tunnel+{name}")


def _remove(way: str, record: "Record", console: "Reporter") -> None:
    from sandcastle.editors import ssh_entry, tunnel, web

    if way == "web":
        web.stop(record, console)
    elif way == "tunnel":
        tunnel.remove(record, console)
    else:
        say("The SSH entry is removed." if ssh_entry.remove(record) else f"{record.name} has no SSH entry.")
