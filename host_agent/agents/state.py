"""All that a conversation must remember besides its events, and one change to it."""

import json
import time
from typing import Any

from pydantic import BaseModel, ConfigDict, FiniteFloat

from host_agent.api.agent_events import (
    Asked,
    Event,
    Label,
    Outcome,
    Text,
    TurnEnded,
    TurnStarted,
    Usage,
)
from host_agent.api.agent_settings import AgentName
from host_agent.api.agents import ConversationInfo

# These are part of the state, which is stored again at every change.
_MAX_OUTBOX = 64
_MAX_OUTBOX_BYTES = 16 * 1024 * 1024
_MAX_QUESTION_BYTES = 1024 * 1024


class _Checked(BaseModel):
    """Drivers assign what the sandbox says to these."""

    model_config = ConfigDict(validate_assignment=True)


class Turn(_Checked):
    number: int
    """Also that of the event which holds its message."""
    model: str | None = None
    sent: bool = False
    started: bool = False
    """The agent has taken the message."""
    handle: Label | None = None
    """The agent's own name for the turn."""
    asked: Asked | None = None
    request: str = ""
    """What the driver needs in order to answer `asked`."""
    interrupted: float | None = None
    """When it was told to end."""
    failure: str | None = None
    """Why sandcastle ended it, if the user did not."""


class Run(_Checked):
    id: str
    argv: list[str]
    set_up: str
    """A digest of what it was started with. A turn that needs anything else gets a new run."""
    started: bool = False
    started_at: float | None = None
    retiring: bool = False
    """It is to be ended."""
    stopping: bool = False
    """And that is because the sandbox is stopping."""
    turns: int = 0
    sent: int = 0
    outbox: list[str] = []
    ready: bool = False
    """Its handshake is done."""
    model: Label | None = None
    block: Label = ""
    """The text that is streaming."""
    cost_usd: FiniteFloat = 0
    """The running total that the agent last gave."""


class State(_Checked):
    id: int
    agent: AgentName
    title: str
    model: str | None = None
    models: list[Label] = []
    session: Label | None = None
    """The agent's own name for the conversation."""
    prompted: float = 0
    last_turn: int = 0
    queue: list[Turn] = []
    turn: Turn | None = None
    run: Run | None = None
    outcome: Outcome | None = None
    input_tokens: int = 0
    output_tokens: int = 0
    cost_usd: float | None = None

    def describe(self, last_event: int) -> ConversationInfo:
        asked = self.turn.asked if self.turn else None
        return ConversationInfo(
            **self.model_dump(include=set(ConversationInfo.model_fields)),
            activity="waiting" if asked else "working" if self.turn or self.queue else "finished",
            last_event=last_event,
            queued=[turn.number for turn in self.queue],
            asked=asked,
        )


class Step:
    """Works on a copy of the state, which counts only once it is stored."""

    def __init__(self, state: State, last_event: int, offset: int) -> None:
        self.state = state.model_copy(deep=True)
        self.events: list[Event] = []
        self.next_number = last_event + 1
        self.offset = offset
        """How much of the run's output has been read."""

    @property
    def run(self) -> Run:
        assert self.state.run
        return self.state.run

    def emit[E: Event](self, event: E, turn: int | None = None) -> E:
        turn = turn or (self.state.turn.number if self.state.turn else self.state.last_turn)
        event = event.model_copy(
            update={"number": self.next_number, "time": round(time.time(), 3), "turn": turn}
        )
        self.events.append(event)
        self.next_number += 1
        return event

    def say(self, block: str, text: str) -> None:
        """Pieces that arrive together make one event. No text is clipped."""
        last = self.events[-1] if self.events else None
        if isinstance(last, Text) and last.block == block and len(last.text) < 4000:
            text = last.text + text
            self.events.pop()
            self.next_number -= 1
        for start in range(0, len(text), 32_000):
            self.emit(Text(block=block, text=text[start : start + 32_000]))

    def send(self, message: dict[str, Any]) -> None:
        """Only an agent that has stopped reading gets far enough behind to miss a message."""
        outbox = [*self.run.outbox, json.dumps(message) + "\n"]
        if len(outbox) <= _MAX_OUTBOX and sum(map(len, outbox)) <= _MAX_OUTBOX_BYTES:
            self.run.outbox = outbox

    def start_turn(self) -> Turn:
        """The agent may also begin one unprompted, when a task that it left in the background ends."""
        turn = self.state.turn = self.state.turn or Turn(number=self.next_number)
        if not turn.started:
            turn.started = True
            self.emit(TurnStarted(model=self.run.model))
        return turn

    def ask(self, asked: Asked, request: object) -> None:
        if len(kept := json.dumps(request)) > _MAX_QUESTION_BYTES:
            raise ValueError("no question is that long")
        turn = self.start_turn()
        turn.request = kept
        turn.asked = self.emit(asked)

    def count(self, usage: Usage) -> None:
        state = self.state
        state.input_tokens += usage.input_tokens
        state.output_tokens += usage.output_tokens
        if usage.cost_usd is not None:
            state.cost_usd = (state.cost_usd or 0) + usage.cost_usd
        self.emit(usage)

    def end_turn(self, outcome: Outcome, reason: str = "") -> None:
        if turn := self.state.turn:
            if turn.failure:
                outcome, reason = "failed", turn.failure
            elif turn.interrupted and outcome == "failed":
                outcome, reason = "interrupted", ""
            elif outcome == "failed" and self.state.session and not turn.started:
                reason += "\nIf this conversation cannot be resumed, begin another with `sc prompt --new`."
            self.emit(TurnEnded(outcome=outcome, reason=reason))
            self.state.turn, self.state.outcome = None, outcome

    def withdraw(self, turns: list[Turn], reason: str) -> None:
        for turn in list(turns):
            self.state.queue.remove(turn)
            self.emit(TurnEnded(outcome="interrupted", reason=reason), turn.number)
