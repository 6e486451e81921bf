from host_agent.api.launch import Launch, RuntimeName
from host_agent.runtimes.base import Runtime
from host_agent.runtimes.bubblewrap import Bubblewrap
from host_agent.runtimes.docker import Docker
from host_agent.store.layout import Layout
from host_agent.store.usage import RUNTIME_FILES
from host_agent.util.errors import HostError


def default_runtime(layout: Layout, launch: Launch) -> RuntimeName:
    try:
        Docker(layout, launch).check()
    except HostError:
        return "bubblewrap"
    return "docker"


def runtime_of(layout: Layout, launch: Launch) -> Runtime:
    return (Docker if launch.runtime == "docker" else Bubblewrap)(layout, launch)


def runtime_used(layout: Layout) -> RuntimeName | None:
    """Judged by the files that a start leaves, for when the launch settings are lost."""
    if (layout.root / RUNTIME_FILES).exists():
        return "bubblewrap"
    return "docker" if (layout.public / "guest.py").exists() else None
