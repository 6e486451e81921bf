"""Where the sandboxes of stdio servers are kept: inside their parent's folders, so that none is left over."""

import hashlib
import shutil
from pathlib import Path

from host_agent.api.launch import Launch
from host_agent.layout import Layout
from host_agent.runtimes.base import Runtime
from host_agent.runtimes.selection import runtime_of

_FOLDER = "tool-servers"


class ServerLayout(Layout):
    def __init__(self, parent: Layout, name: str) -> None:
        own_id = hashlib.sha256(f"{parent.id}/{name}".encode()).hexdigest()[:12]
        super().__init__(own_id, root=parent.root / _FOLDER / name)
        self._volatile = parent.volatile / _FOLDER / name

    @property
    def volatile(self) -> Path:
        return self._volatile


def _runtimes(parent: Layout, launch: Launch) -> list[Runtime]:
    return [runtime_of(ServerLayout(parent, each.name), launch) for each in parent.root.glob(f"{_FOLDER}/*")]


def kill_servers(parent: Layout, launch: Launch) -> None:
    """And forget their secrets. Their files stay."""
    shutil.rmtree(parent.volatile / _FOLDER, ignore_errors=True)
    for runtime in _runtimes(parent, launch):
        runtime.kill()


def destroy_servers(parent: Layout, launch: Launch) -> None:
    for runtime in _runtimes(parent, launch):
        runtime.destroy()
