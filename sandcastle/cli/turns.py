"""Shows a turn as it happens: the agent's words on stdout, and what it does on stderr."""

import contextlib
import sys

import typer

from host_agent.api.agent_events import (
    AgentQuestion,
    Answered,
    Asked,
    Diff,
    Event,
    Text,
    ToolCall,
    ToolResult,
    Trouble,
    TurnEnded,
    Usage,
)
from sandcastle.agents.conversations import Agents
from sandcastle.cli.printing import inert, say, show_json

FAILED = 1
WAITING = 3
INTERRUPTED = 130

_LINE = 160


class TurnView:
    def __init__(self, *, as_json: bool) -> None:
        self._as_json = as_json
        self._block = ""
        self._mid_line = False
        self._usage: list[Usage] = []

    def show(self, event: Event) -> None:
        if self._as_json:
            show_json(event.model_dump(), one_line=True)
        elif isinstance(event, Text):
            if event.block != self._block:
                self.end_line()
            print(inert(event.text), end="", flush=True)
            self._block, self._mid_line = event.block, not event.text.endswith("\n")
        elif isinstance(event, Usage):
            self._usage.append(event)
        elif remark := self._remark(event):
            self.end_line()
            say(remark)

    def end_line(self) -> None:
        if self._mid_line:
            print(flush=True)
        self._mid_line = False

    def _remark(self, event: Event) -> str | None:
        match event:
            case ToolCall():
                return _one_line(f"  > {event.tool}: {event.summary}")
            case ToolResult(failed=True):
                return _one_line(f"    failed: {event.output.strip()}")
            case Diff():
                signs = [line[:1] for line in event.hunks.split("\n")]
                return _one_line(f"    {event.path}: +{signs.count('+')} -{signs.count('-')}")
            case Trouble():
                return _one_line(f"  ! {event.message}")
            case TurnEnded(outcome="done"):
                return f"✓ Done{self._spent()}"
            case TurnEnded(outcome="interrupted"):
                return f"Interrupted{self._spent()}. {event.reason}".strip()
            case TurnEnded():
                return f"sc: {event.reason or 'The turn failed.'}"
        return None

    def _spent(self) -> str:
        tokens = sum(each.input_tokens + each.output_tokens for each in self._usage)
        costs = [each.cost_usd for each in self._usage if each.cost_usd]
        return f" ({tokens:,} tokens{f', ${sum(costs):.2f}' if costs else ''})" if tokens else ""


def _one_line(text: str) -> str:
    first, more, _ = text.partition("\n")
    return first[:_LINE] + (" ..." if more or len(first) > _LINE else "")


def follow_turn(agents: Agents, conversation: int, turn: int, view: TurnView, *, after: int) -> int:
    """Returns the exit code. An earlier turn's question holds this one up, so it is put to the user too."""
    asked: Asked | None = None
    with contextlib.closing(agents.follow(conversation, after)) as batches:
        for batch in batches:
            for event in batch.events:
                if isinstance(event, Asked):
                    asked = event
                elif isinstance(event, Answered | TurnEnded) and asked and asked.turn == event.turn:
                    asked = None
                if event.turn == turn:
                    view.show(event)
                    if isinstance(event, TurnEnded):
                        return {"done": 0, "failed": FAILED, "interrupted": INTERRUPTED}[event.outcome]
            if asked and batch.caught_up:
                view.end_line()
                if not (sys.stdin.isatty() and sys.stderr.isatty()):
                    say("\n".join(map(_describe, asked.questions)))
                    say('The agent waits for an answer. Give it with: sc prompt "ANSWER"')
                    return WAITING
                agents.answer(conversation, asked.number, [_ask(each) for each in asked.questions])
                asked = None
    raise AssertionError("a conversation has no end")


def _describe(question: AgentQuestion) -> str:
    options = [f"  {number}. {option}" for number, option in enumerate(question.options, 1)]
    return "\n".join([f"The agent asks: {question.text}", *options])


def _ask(question: AgentQuestion) -> str:
    say(_describe(question))
    typed: str = typer.prompt("Your answer" + (" (a number, or text)" if question.options else ""), err=True)
    by_number = {str(number): option for number, option in enumerate(question.options, 1)}
    picks = typed.replace(",", " ").split()
    return ", ".join(map(by_number.__getitem__, picks)) if picks and set(picks) <= set(by_number) else typed
