"""The addresses of a sandbox's servers. Asking for one starts the router, so that it works."""

from host_agent.api.ports import Destination, ListPorts, Ports
from sandcastle.control import Control
from sandcastle.daemon import client as daemon
from sandcastle.errors import SandcastleError
from sandcastle.ports import router_port
from sandcastle.ports.naming import host_name
from sandcastle.records import Record
from sandcastle.reporter import Reporter


def _start_router(reporter: Reporter) -> int:
    before = router_port.load()
    daemon.route()
    port = router_port.load()
    assert port
    if before and before != port:
        reporter.note(f"Another program has taken port {before}, so sandboxes' addresses now end in :{port}.")
    return port


def revive_router(reporter: Reporter) -> None:
    """After a restart of the laptop, the addresses that the user knows should work again."""
    try:
        if router_port.was_used():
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
