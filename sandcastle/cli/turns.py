"""Follows a turn from the command line, and puts to the user what it needs decided."""

import contextlib
import signal
from typing import Self

import typer

from host_agent.api.agent_events import AgentQuestion, Asked, TurnEnded
from host_agent.api.agents import Queued
from sandcastle.agents.conversations import Agents
from sandcastle.agents.questions import open_after, picked
from sandcastle.cli.console import Console
from sandcastle.cli.printing import say
from sandcastle.cli.turn_view import TurnView
from sandcastle.control import Control
from sandcastle.errors import UnreachableError
from sandcastle.records import Record

INTERRUPTED = 128 + signal.SIGINT
WAITING = 3
_EXIT_CODES = {"done": 0, "failed": 1, "interrupted": INTERRUPTED}


class TurnFollower(contextlib.AbstractContextManager["TurnFollower"]):
    """Enter it before the message is sent, so that the agent's very first request can be held."""

    def __init__(self, record: Record, agents: Agents, console: Console, *, as_json: bool) -> None:
        self._record = record
        self._agents = agents
        self._console = console
        self._view = TurnView(as_json=as_json)
        self._watch = contextlib.ExitStack()
        self._watched: Control | None = None

    def __enter__(self) -> Self:
        self._keep_watching()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop_watching()
        self._view.end_line()

    def _keep_watching(self) -> None:
        """A link that was lost took the watch with it."""
        if not self._agents.offline and self._watched is not self._agents.control:
            self._stop_watching()
            self._watched = self._agents.control
            with contextlib.suppress(UnreachableError):
                self._watch.enter_context(self._console.watching(self._record, self._watched))

    def _stop_watching(self) -> None:
        self._watch.close()
        self._watched = None

    def follow(self, queued: Queued) -> int:
        """Returns the exit code. An earlier turn's question holds this one up, so it is put too."""
        asked: Asked | None = None
        with contextlib.closing(self._agents.follow(queued.conversation, queued.after)) as batches:
            while True:
                batch = next(batches)
                self._keep_watching()
                for event in batch.events:
                    asked = open_after(event, asked)
                    if event.turn == queued.turn:
                        with self._console.undisturbed():
                            self._view.show(event)
                        if isinstance(event, TurnEnded):
                            return _EXIT_CODES[event.outcome]
                if asked and batch.caught_up:
                    if not self._put(queued.conversation, asked):
                        return WAITING
                    asked = None

    def _put(self, conversation: int, asked: Asked) -> bool:
        self._stop_watching()  # it reads stdin too
        self._view.end_line()
        if not self._console.attended:
            say("\n".join(map(_describe, asked.questions)))
            say('The agent waits for an answer. Give it with: sc prompt "ANSWER"')
            return False
        answers = [_ask(question) for question in asked.questions]
        self._keep_watching()
        self._agents.answer(conversation, asked.number, answers)
        return True


def _describe(question: AgentQuestion) -> str:
    options = [f"  {number}. {option}" for number, option in enumerate(question.options, 1)]
    return "\n".join([f"The agent asks: {question.text}", *options])


def _ask(question: AgentQuestion) -> str:
    say(_describe(question))
    typed: str = typer.prompt("Your answer" + (" (a number, or text)" if question.options else ""), err=True)
    return picked(question, typed)
