import abc
import contextlib
import socket
from collections.abc import Iterator

from host_agent.api.launch import Launch, LaunchEvent
from sandcastle.base.reporter import Reporter
from sandcastle.client.command import lines
from sandcastle.state.records import Record


class Host(abc.ABC):
    """The host of one sandbox. Making the object touches nothing."""

    def __init__(self, record: Record) -> None:
        self.record = record

    @property
    def label(self) -> str:
        return self.record.placement.on

    @property
    def hourly_price(self) -> float:
        """In dollars, for the whole host."""
        return 0

    @property
    def disk_share_monthly(self) -> float:
        """What this sandbox's share of the host's disk costs, running or stopped."""
        return 0

    @property
    def loss(self) -> str | None:
        """What to tell the user, if it is known to be gone for good."""
        return None

    def is_on(self) -> bool:
        """False if it is known to be powered off."""
        return True

    def keep_on(self) -> bool:
        """As `is_on`. If it is, no other sandbox's stop powers it off until `release` or `leave`."""
        return self.is_on()

    def acquire(self, reporter: Reporter) -> None:  # noqa: B027 - most hosts are always there
        """Make it ready for this sandbox, launching or waking it if need be."""

    def release(self, reporter: Reporter) -> None:  # noqa: B027
        """The sandbox has stopped."""

    def leave(self, reporter: Reporter) -> None:  # noqa: B027
        """The sandbox is being removed for good. It may never have reached the host."""

    @abc.abstractmethod
    def dial(self, address: str, port: int) -> socket.socket:
        """Connect to a port as the host sees it. Raises UnreachableError."""

    @abc.abstractmethod
    def agent_output(self, arguments: list[str], stdin: bytes, reporter: Reporter) -> Iterator[bytes]:
        """Run `python -m host_agent` there, of this very version, and stream its stdout."""

    def ask_agent(self, action: str, reporter: Reporter, launch: Launch | None = None) -> LaunchEvent:
        stdin = launch.model_dump_json().encode() if launch else b""
        with contextlib.ExitStack() as step:
            for line in lines(self.agent_output([action, self.record.id], stdin, reporter)):
                # A login script on the host may print too.
                event = LaunchEvent.model_validate_json(line) if line.startswith(b"{") else LaunchEvent()
                if event.note:
                    reporter.note(event.note)
                if event.step:
                    step.close()
                    step.enter_context(reporter.step(event.step))
        return event
