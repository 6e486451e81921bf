import contextlib
from collections.abc import Iterator
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sandcastle.client.control import Control
    from sandcastle.state.records import Record


class Reporter:
    """How long work tells of its progress and puts its questions. This one is silent, and says no."""

    @contextlib.contextmanager
    def step(self, title: str) -> Iterator[None]:
        yield

    def watching(self, record: "Record", control: "Control") -> contextlib.AbstractContextManager[None]:
        """Around work during which a person could be asked about the sandbox's held requests."""
        return contextlib.nullcontext()

    def note(self, text: str) -> None:
        pass

    def output(self, data: bytes) -> None:
        """Untrusted output of a command that the current step runs."""

    def confirm(self, question: str) -> bool:
        """A routine question, which `-y` answers."""
        return False

    def confirm_in_person(self, question: str) -> bool:
        """One that discards work or widens the policy. Only a person at a terminal can say yes."""
        return False

    @property
    def attended(self) -> bool:
        """A person is at a terminal."""
        return False
