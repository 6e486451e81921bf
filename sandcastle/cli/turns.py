"""Follows a turn from the command line, and puts to the user what it needs decided."""

import contextlib
import signal
from typing import Self

import typer

from host_agent.api.agent_events import AgentQuestion, Asked, TurnEnded
from host_agent.api.agents import Queued
from sandcastle.agents.conversations import Agents
from sandcastle.agents.questions import describe, open_after, picked
from sandcastle.base.errors import SandcastleError, UnreachableError
from sandcastle.base.text import say
from sandcastle.cli.console import Console
from sandcastle.cli.turn_view import TurnView
from sandcastle.client.control import Control
from sandcastle.state.records import Record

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
        if self._agents.offline or not self._console.attended:
            say("\n".join(map(_describe, asked.questions)))
            say(self._how_to_answer(asked))
            return False
        answers = [_ask(question) for question in asked.questions]
        self._keep_watching()
        try:
            self._agents.answer(conversation, asked.number, answers)
        except SandcastleError as error:
            raise SandcastleError(
                f"{error}\nYour answer was not taken. `sc wait` shows what is open."
            ) from None
        return True

    def _how_to_answer(self, asked: Asked) -> str:
        name = self._record.name
        prompt, waits = "sc prompt", "The agent waits for an answer."
        if self._agents.offline:
            prompt += f" -s {name}"
            waits = f"{name} is stopped. After `sc start -d {name}`, the agent takes your answer."
        if asked.questions[0].kind == "question":
            return f'{waits} Give it with: {prompt} "ANSWER"'
        return f'{waits} Give it with `{prompt} approve`, or say what to change: {prompt} "CHANGES"'


def _describe(question: AgentQuestion) -> str:
    options = [f"  {number}. {option}" for number, option in enumerate(question.options, 1)]
    opening = "The agent asks:\n\n" if question.details else "The agent asks: "
    return "\n".join([opening + describe(question), *options])


def _ask(question: AgentQuestion) -> str:
    say(_describe(question))
    hint = " (a number, or text)" if question.kind == "question" else " (a number, or what to change)"
    typed: str = typer.prompt("Your answer" + (hint if question.options else ""), err=True)
    return picked(question, typed)
