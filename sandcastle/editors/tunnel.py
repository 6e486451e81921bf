"""Starts and ends a sandbox's VS Code tunnel. The laptop unregisters it, since its host may be gone."""

from host_agent.api.base import Done
from host_agent.api.editors import AwaitTunnel, RegisterTunnel, Tunnel
from sandcastle.base.errors import SandcastleError, UnreachableError
from sandcastle.base.reporter import Reporter
from sandcastle.connect import connection
from sandcastle.connect.sync_policy import sync
from sandcastle.editors import vscode
from sandcastle.policy.tunnel import Login, load_login, save_login
from sandcastle.state import records
from sandcastle.state.records import Record

_VSCODE_CLIENT_ID = "01ab8ac9400c4e429b23"
_API_VERSION = "2023-09-27-preview"

_EXPOSURE = (
    "A tunnel opens this sandbox, through Microsoft's relay, to anyone logged in to your GitHub account.\n"
    "Desktop VS Code trusts its remote end, so a hostile sandbox could run code here; --web avoids that."
)
_LICENCE = "Accept the VS Code Server licence (https://aka.ms/vscode-server-license) and start the tunnel?"


def unregister(tunnel: Tunnel, reporter: Reporter) -> None:
    """A failure is only noted: with no sandbox behind it, a tunnel leads nowhere."""
    try:
        _delete(tunnel)
    except SandcastleError as error:
        reporter.note(
            f"The tunnel {tunnel.name} could not be unregistered: {error}. "
            "Remove it in VS Code's Remote Explorer."
        )
    else:
        reporter.note(f"The tunnel {tunnel.name} is unregistered.")


def _delete(tunnel: Tunnel) -> None:
    import urllib.error  # a heavy library, which every removal would otherwise load
    import urllib.request
    from http.client import HTTPException

    if not (login := load_login()) or not login.token:
        raise SandcastleError("you are not logged in")
    url = f"https://{tunnel.api_domain}/tunnels/{tunnel.id}?api-version={_API_VERSION}"
    request = urllib.request.Request(url, method="DELETE")
    request.add_unredirected_header("Authorization", f"github client_id={_VSCODE_CLIENT_ID} {login.token}")
    try:
        urllib.request.urlopen(request, timeout=20).close()
    except (OSError, HTTPException) as error:
        if not isinstance(error, urllib.error.HTTPError) or error.code != 404:
            raise SandcastleError(str(error)) from None


def _agreed_login(reporter: Reporter, *, accept_license: bool) -> Login:
    if login := load_login():
        return login
    reporter.note(_EXPOSURE)
    if not accept_license and not reporter.confirm_in_person(_LICENCE):
        raise SandcastleError(
            "A tunnel needs you to accept https://aka.ms/vscode-server-license, on a terminal or with "
            "--accept-license. `sc code --web` and `sc code --ssh` need no licence or account."
        )
    save_login(login := Login())
    return login


def start(record: Record, reporter: Reporter, *, accept_license: bool) -> str:
    """Returns the tunnel's name, as the service has it."""
    control = connection.connect(record, reporter)
    login = _agreed_login(reporter, accept_license=accept_license)
    with records.sandbox_lock(record, "tunnel"):
        # With part of the id, since the CLI would take over an idle tunnel of the same name.
        name = f"{record.name[:15].rstrip('-')}-{record.id[:4]}"
        call = RegisterTunnel(name=name, known=records.load(record.id).tunnel, token=login.token)
        registered = vscode.report_progress(control, call, reporter)
        assert registered.tunnel
        save_login(login.model_copy(update={"token": registered.token}))
        records.update(record, tunnel=registered.tunnel)
    try:
        with reporter.step("Starting the tunnel"):
            vscode.disable_sharing(control)
            sync(record, control)
            control.call(AwaitTunnel(), Done)
    except UnreachableError:
        raise
    except SandcastleError:
        remove(record, reporter)  # its domains are open only for a tunnel that runs
        raise
    return registered.tunnel.name


def remove(record: Record, reporter: Reporter) -> None:
    with records.sandbox_lock(record, "tunnel"):
        if not (tunnel := records.load(record.id).tunnel):
            reporter.note(f"{record.name} has no tunnel.")
            return
        records.update(record, tunnel=None)
        unregister(tunnel, reporter)
        if control := connection.running(record, reporter):
            sync(record, control)
