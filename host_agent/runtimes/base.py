import abc
from collections.abc import Callable

from host_agent.api.launch import HOME, WORKSPACE, Launch, LaunchEvent
from host_agent.layout import PUBLIC_MOUNT, Layout

type Report = Callable[[LaunchEvent], None]

GUEST_ARGUMENTS = ["-I", "-S", f"{PUBLIC_MOUNT}/guest.py"]
USER_ID = 1000
TEMPORARY_FOLDERS = ("/tmp", "/var/tmp")
LASTING_FOLDERS = {"workspace": WORKSPACE, "home": HOME, "tmp": "/tmp", "var-tmp": "/var/tmp"}
"""By the name under which a runtime keeps each. They last as long as the sandbox does."""


class Runtime(abc.ABC):
    def __init__(self, layout: Layout, launch: Launch) -> None:
        self.layout = layout
        self.launch = launch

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
    def diagnostics(self) -> str:
        """What the guest printed, for when it does not answer."""

    @abc.abstractmethod
    def as_root(self, argv: list[str], env: dict[str, str], cwd: str, *, tty: bool) -> list[str]:
        """The host command that runs `argv` as the sandbox's root."""
