"""Where the sandboxes of stdio MCP servers are kept: inside their parent's folders, so none is orphaned."""

import hashlib
import shutil
from collections.abc import Set
from pathlib import Path

from host_agent.api.launch import Launch
from host_agent.runtimes.registry import runtime_of
from host_agent.store.layout import Layout

_FOLDER = "tool-servers"


class ServerLayout(Layout):
    def __init__(self, parent: Layout, name: str) -> None:
        own_id = hashlib.sha256(f"{parent.id}/{name}".encode()).hexdigest()[:12]
        super().__init__(own_id, root=parent.root / _FOLDER / name)
        self._volatile = parent.volatile / _FOLDER / name

    @property
    def volatile(self) -> Path:
        return self._volatile


def servers_on_disk(parent: Layout) -> set[str]:
    return {each.name for each in parent.root.glob(f"{_FOLDER}/*")}


def kill_servers(parent: Layout, launch: Launch) -> None:
    """Also deletes their secrets. Their files are kept."""
    shutil.rmtree(parent.volatile / _FOLDER, ignore_errors=True)
    for name in servers_on_disk(parent):
        runtime_of(ServerLayout(parent, name), launch).kill()


def destroy_servers(parent: Layout, launch: Launch, sparing: Set[str] = frozenset()) -> None:
    for name in servers_on_disk(parent) - sparing:
        layout = ServerLayout(parent, name)
        runtime_of(layout, launch).destroy()
        shutil.rmtree(layout.volatile, ignore_errors=True)
        shutil.rmtree(layout.root)  # last, since it is how the rest is found
