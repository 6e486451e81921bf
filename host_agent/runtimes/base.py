import abc
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path

from host_agent.api.launch import HOME, WORKSPACE, Launch, LaunchEvent
from host_agent.store.layout import PUBLIC_MOUNT, Layout
from host_agent.store.usage import DiskUsage, total_memory

type Report = Callable[[LaunchEvent], None]

GUEST_ARGUMENTS = ["-I", "-S", f"{PUBLIC_MOUNT}/guest.py"]
USER_ID = 1000
SHARED_MEMORY_BYTES = 2**30  # browsers and databases need more than Docker's default
TEMPORARY_FOLDERS = ("/tmp", "/var/tmp")
LASTING_FOLDERS = {"workspace": WORKSPACE, "home": HOME, "tmp": "/tmp", "var-tmp": "/var/tmp"}
"""By the name under which a runtime keeps each. They last as long as the sandbox does."""


class Runtime(abc.ABC):
    def __init__(self, layout: Layout, launch: Launch) -> None:
        self.layout = layout
        self.launch = launch

    @property
    def memory_limit_mb(self) -> int:
        # Whole gigabytes, since the total drifts from one boot to the next.
        default_gb = max(1, round(total_memory() / 2**30)) * 0.75
        return int((self.launch.resources.memory_gb or default_gb) * 1024)

    @abc.abstractmethod
    def check(self) -> None:
        """Raise HostError, with the fix, if this runtime cannot work on this machine."""

    @abc.abstractmethod
    def start(self, report: Report, meanwhile: Callable[[], object] = lambda: None) -> None:
        """Start the guest, with the files that it had before. `meanwhile` may be run during a wait."""

    @abc.abstractmethod
    def running(self) -> bool: ...

    @abc.abstractmethod
    def kill(self) -> None:
        """End every process in the sandbox, and keep its files."""

    @abc.abstractmethod
    def destroy(self) -> None:
        """Delete what this runtime keeps for the sandbox."""

    @abc.abstractmethod
    def paused(self) -> AbstractContextManager[None]:
        """Holds its processes still, if it is running."""

    @abc.abstractmethod
    def storage(self) -> dict[Path, Callable[[], DiskUsage]]:
        """A path on each filesystem that it writes to, and how to measure what it has there."""

    @abc.abstractmethod
    def memory_used(self) -> int:
        """In bytes, its tmpfs included."""

    @abc.abstractmethod
    def limits_memory(self) -> bool:
        """Whether the kernel holds the running sandbox to `memory_limit_mb`."""

    @abc.abstractmethod
    def diagnostics(self) -> str:
        """What the guest printed, for when it does not answer."""

    @abc.abstractmethod
    def as_root(self, argv: list[str], env: dict[str, str], cwd: str, *, tty: bool) -> list[str]:
        """The host command that runs `argv` as the sandbox's root."""
