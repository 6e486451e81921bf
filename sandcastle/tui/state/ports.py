from sandcastle.ports.urls import served_urls
from sandcastle.reporter import Reporter
from sandcastle.tui.state.link import Link
from sandcastle.tui.state.poll import Poll


class Ports(Poll[dict[int, str]]):
    """The URL of each server that listens in a sandbox."""

    def __init__(self, link: Link) -> None:
        super().__init__(link, lambda control: served_urls(link.record, control, Reporter()))
