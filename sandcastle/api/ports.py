"""Reaches a sandbox's servers from the laptop: by URL through the router, or by a forwarded TCP port."""

from collections.abc import Callable, Sequence

from sandcastle.base.reporter import Reporter
from sandcastle.connect import connection
from sandcastle.ports import urls
from sandcastle.ports.forward import Forward, parse_forward, run_forwards
from sandcastle.ports.urls import open_in_browser
from sandcastle.state.records import Record

__all__ = ["Forward", "forward_ports", "open_in_browser", "parse_forward", "served_urls", "url_of_port"]


def served_urls(record: Record, reporter: Reporter = Reporter()) -> dict[int, str]:
    """The URL of each server that listens in the sandbox, by port."""
    return urls.served_urls(record, connection.connect(record, reporter), reporter)


def url_of_port(record: Record, port: int, reporter: Reporter) -> str:
    """The URL of one port. It works as soon as a server listens there."""
    if port not in urls.listening(connection.connect(record, reporter)):
        reporter.note(f"Nothing is listening on port {port} in {record.name} yet.")
    return urls.url_of(record, port, reporter)


def forward_ports(
    record: Record, forwards: Sequence[Forward], reporter: Reporter, when_open: Callable[[], None]
) -> None:
    """Forward until interrupted. `when_open` is called once every local port is listening."""
    connection.connect(record, reporter)
    run_forwards(record, forwards, reporter, when_open)
