"""One conversation, and what the user does in it."""

import contextlib
import threading
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from host_agent.api.agent_events import AgentQuestion
from host_agent.api.agent_settings import AgentName
from host_agent.api.agents import Events, FollowConversation
from sandcastle.agents.questions import picked
from sandcastle.base.reporter import Reporter
from sandcastle.tui.state.link import Feed, Link
from sandcastle.tui.state.place import Place
from sandcastle.tui.state.shell_command import ShellCommand
from sandcastle.tui.state.transcript import Entry, Transcript

if TYPE_CHECKING:
    from sandcastle.agents.conversations import Agents


class Chat(Reporter):
    def __init__(self, link: Link, agent: AgentName, conversation: int | None = None) -> None:
        self.agent: AgentName = agent
        self.id = conversation
        """None until its first message."""
        self.transcript = Transcript()
        self.place = Place()
        self.draft = ""
        self.model: str | None = None
        """Chosen for the next message. Empty is the agent's default, and None no change."""
        self.doing = ""
        self.sending = 0
        self.on_its_way: list[str] = []
        """Messages that the sandbox has yet to take."""
        self.loading = conversation is not None
        self._link = link
        self._feed: Feed[Events] | None = None
        self._last_errand: threading.Thread | None = None
        self._commands: list[ShellCommand] = []
        self._answers: tuple[int, list[str]] = 0, []

    @property
    def in_use(self) -> bool:
        return bool(self.draft or self.sending or self._commands)

    @property
    def busy(self) -> bool:
        running = any(each.entry.state == "running" for each in self._commands)
        return bool(running or self.sending or self.transcript.turn or self.transcript.queued)

    @property
    def question(self) -> AgentQuestion | None:
        """The next of those that the agent has put."""
        if not (asked := self.transcript.asked):
            return None
        given = len(self._answers[1]) if self._answers[0] == asked.number else 0
        return asked.questions[given] if given < len(asked.questions) else None

    @contextlib.contextmanager
    def step(self, title: str) -> Iterator[None]:
        self.doing = title
        self._link.background.changed()
        try:
            yield
        finally:
            self.doing = ""

    def note(self, text: str) -> None:
        self._link.background.post(lambda: self.transcript.add(Entry("note", text)))

    def follow(self) -> None:
        if (conversation := self.id) and not self._feed:
            self._feed = Feed(
                self._link,
                lambda: FollowConversation(conversation=conversation, after=self.transcript.last_event),
                Events,
                self._take,
            )

    def _take(self, batch: Events) -> None:
        self.transcript.take(batch.events)
        self.loading = self.loading and not batch.caught_up

    def submit(self, text: str, *, written_for: AgentQuestion | None) -> None:
        """It answers a question only if it was written for that one."""
        self.place.top = None
        if text.startswith("!"):
            self.transcript.history.append(text)
            entry = self.transcript.add(Entry("shell", text[1:].strip(), state="running"))
            self._commands = [each for each in self._commands if each.entry.state == "running"]
            self._commands.append(ShellCommand(self._link, entry))
        elif written_for and written_for is self.question:
            self.answer(picked(written_for, text))
        else:
            self._prompt(text)
        self._link.background.changed()

    def _prompt(self, text: str) -> None:
        model = self.model

        def send(agents: "Agents") -> None:
            self.id = agents.send(text, self.agent, self.id, model).conversation

        def sent() -> None:
            self.on_its_way.remove(text)
            self.model = None if self.model == model else self.model

        def give_back() -> None:
            self.on_its_way.remove(text)
            self.draft = f"{text}\n{self.draft}" if self.draft else text

        self.on_its_way.append(text)
        self._errand(send, sent, give_back)

    def answer(self, text: str) -> None:
        asked = self.transcript.asked
        assert asked
        answers = [*self._answers[1], text] if self._answers[0] == asked.number else [text]
        self._answers = asked.number, answers

        def ask_again() -> None:
            self._answers = 0, []
            if text not in asked.questions[-1].options:
                self.draft = f"{text}\n{self.draft}" if self.draft else text

        if len(answers) == len(asked.questions):
            self._errand(lambda agents: agents.answer(self.id or 0, asked.number, answers), undo=ask_again)
        self._link.background.changed()

    def interrupt(self) -> None:
        """The user's own command first, if one runs."""
        if running := [each for each in self._commands if each.entry.state == "running"]:
            running[-1].hang_up()
        else:
            self._errand(lambda agents: agents.interrupt(self.id) if self.id else None)

    def withdraw(self) -> None:
        """Take the last queued message back, to be edited."""
        turn, text = next(reversed(self.transcript.queued.items()))
        self.draft = text
        self._errand(lambda agents: agents.interrupt(self.id or 0, turn))

    def _errand(
        self,
        work: Callable[["Agents"], None],
        then: Callable[[], None] = lambda: None,
        undo: Callable[[], None] = lambda: None,
    ) -> None:
        """Errands reach the sandbox in the order that they were given."""
        earlier = self._last_errand

        def run() -> None:
            from sandcastle.agents.conversations import Agents

            if earlier:
                earlier.join()
            work(Agents(self._link.record, self, self._link.control))

        def done(_: None) -> None:
            self.sending -= 1
            then()

        def failed(message: str) -> None:
            self.sending -= 1
            self.transcript.add(Entry("error", message))
            undo()

        self.sending += 1
        self._last_errand = self._link.background.run(run, done, failed)

    def close(self) -> None:
        if self._feed:
            self._feed.close()
        for command in self._commands:
            command.hang_up()
