"""The addresses of a sandbox's servers, and the router's port, which is stored so that they stay the same."""

import os
import sys
import webbrowser
from pathlib import Path

from host_agent.api.sandbox import Destination, ListPorts, Ports
from sandcastle.base import storage
from sandcastle.base.errors import SandcastleError
from sandcastle.base.paths import state_folder
from sandcastle.base.reporter import Reporter
from sandcastle.client import daemon
from sandcastle.client.control import Control
from sandcastle.ports.hostnames import host_name
from sandcastle.state.records import Record

_WINDOWS_OPENER = ["rundll32.exe", "url.dll,FileProtocolHandler", "%s"]


class _RouterPort(storage.Stored):
    port: int


def _file() -> Path:
    return state_folder() / "router.json"


def router_was_used() -> bool:
    return _file().exists()


def router_port() -> int | None:
    saved = storage.load_cache(_RouterPort, _file())
    return saved.port if saved else None


def save_router_port(port: int) -> None:
    storage.save(_RouterPort(port=port), _file())


def open_in_browser(url: str) -> bool:
    """Returns False if no browser could be opened."""
    if sys.platform != "linux" or os.environ.get("BROWSER"):
        return webbrowser.open(url)
    if "WSL_DISTRO_NAME" in os.environ:
        return webbrowser.GenericBrowser(_WINDOWS_OPENER).open(url)
    # With no display, a text browser would take over the terminal.
    return bool(os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")) and webbrowser.open(url)


def _start_router(reporter: Reporter) -> int:
    before = router_port()
    daemon.route()
    port = router_port()
    assert port
    if before and before != port:
        reporter.note(f"Another program has taken port {before}, so sandboxes' addresses now end in :{port}.")
    return port


def restart_router(reporter: Reporter) -> None:
    """After a restart of the laptop, the addresses that the user knows should work again."""
    try:
        if router_was_used():
            _start_router(reporter)
    except SandcastleError as error:
        reporter.note(str(error))


def url_of(record: Record, to: Destination, reporter: Reporter) -> str:
    return f"http://{host_name(record, to)}:{_start_router(reporter)}"


def listening(control: Control) -> list[int]:
    return control.call(ListPorts(), Ports).ports


def served_urls(record: Record, control: Control, reporter: Reporter) -> dict[int, str]:
    if not (ports := listening(control)):
        return {}
    router = _start_router(reporter)
    return {port: f"http://{host_name(record, port)}:{router}" for port in ports}
