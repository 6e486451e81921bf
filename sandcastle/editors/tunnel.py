"""Starts and ends a sandbox's VS Code tunnel."""

from host_agent.api.base import Done
from host_agent.api.editors import AwaitTunnel, RegisterTunnel
from sandcastle import records
from sandcastle.editors import desktop
from sandcastle.editors.progress import follow
from sandcastle.editors.tunnel_login import Login, load_login, save_login
from sandcastle.editors.unregistering import unregister
from sandcastle.errors import SandcastleError, UnreachableError
from sandcastle.lifecycle import reaching
from sandcastle.policy.telling import tell
from sandcastle.records import Record
from sandcastle.reporter import Reporter

_EXPOSURE = (
    "A tunnel opens this sandbox, through Microsoft's relay, to anyone logged in to your GitHub account.\n"
    "Desktop VS Code trusts its remote end, so a hostile sandbox could run code here; --web avoids that."
)
_LICENCE = "Accept the VS Code Server licence (https://aka.ms/vscode-server-license) and start the tunnel?"


def _agreed_login(reporter: Reporter, *, accept_licence: bool) -> Login:
    if login := load_login():
        return login
    reporter.note(_EXPOSURE)
    if not accept_licence and not reporter.confirm_in_person(_LICENCE):
        raise SandcastleError(
            "A tunnel needs you to accept https://aka.ms/vscode-server-license, on a terminal or with "
            "--accept-license. `sc code --web` and `sc code --ssh` need no licence or account."
        )
    save_login(login := Login())
    return login


def start(record: Record, reporter: Reporter, *, accept_licence: bool) -> str:
    """Returns the tunnel's name, as the service has it."""
    control = reaching.connect(record, reporter)
    login = _agreed_login(reporter, accept_licence=accept_licence)
    with records.busy(record, "tunnel"):
        # With part of the id, since the CLI would take over an idle tunnel of the same name.
        name = f"{record.name[:15].rstrip('-')}-{record.id[:4]}"
        call = RegisterTunnel(name=name, known=records.load(record.id).tunnel, token=login.token)
        registered = follow(control, call, reporter)
        assert registered.tunnel
        save_login(login.model_copy(update={"token": registered.token}))
        records.update(record, tunnel=registered.tunnel)
    try:
        with reporter.step("Starting the tunnel"):
            desktop.turn_sharing_off(control)
            tell(record, control)
            control.call(AwaitTunnel(), Done)
    except UnreachableError:
        raise
    except SandcastleError:
        remove(record, reporter)  # its domains are open only for a tunnel that runs
        raise
    return registered.tunnel.name


def remove(record: Record, reporter: Reporter) -> None:
    with records.busy(record, "tunnel"):
        if not (tunnel := records.load(record.id).tunnel):
            reporter.note(f"{record.name} has no tunnel.")
            return
        records.update(record, tunnel=None)
        unregister(tunnel, reporter)
        if control := reaching.running(record, reporter):
            tell(record, control)
