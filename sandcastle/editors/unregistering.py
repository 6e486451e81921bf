"""Deletes a tunnel at the service. The laptop does it, since the sandbox's host may be off or gone."""

from host_agent.api.editors import Tunnel
from sandcastle.editors.tunnel_login import load_login
from sandcastle.errors import SandcastleError
from sandcastle.reporter import Reporter

_VSCODE_CLIENT_ID = "01ab8ac9400c4e429b23"
_API_VERSION = "2023-09-27-preview"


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
    import urllib.error  # slow to import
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
