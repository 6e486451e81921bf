"""Shows a turn as it happens: the agent's words on stdout, and what it does on stderr."""

from host_agent.api.agent_events import (
    Diff,
    Event,
    Text,
    ToolCall,
    ToolResult,
    Trouble,
    TurnEnded,
    Usage,
    Withdrawn,
)
from sandcastle.base.text import inert, say, show_json

_LINE = 160
# Models write no-break and thin spaces, and emoji and some scripts need the joiners.
_PROSE = "\n\t\u00a0\u2009\u202f\u3000\u200c\u200d"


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
            print(inert(event.text.replace("\r", ""), _PROSE), end="", flush=True)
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
            case Withdrawn():
                return "  ! The agent went on without an answer."
            case TurnEnded(outcome="done"):
                return f"✓ Done{self._spent()}"
            case TurnEnded(outcome="interrupted"):
                return f"Interrupted{self._spent()}. {event.reason}".strip()
            case TurnEnded():
                return f"sc: {event.reason or 'The turn failed.'}"
        return None

    def _spent(self) -> str:
        tokens = sum(each.input_tokens + each.output_tokens for each in self._usage)
        cost = round(sum(each.cost_usd or 0 for each in self._usage), 4)  # as `Sandbox.status` rounds it
        return f" ({tokens:,} tokens, ${cost:.2f})" if tokens else ""


def _one_line(text: str) -> str:
    first, more, _ = text.partition("\n")
    return first[:_LINE] + (" ..." if more or len(first) > _LINE else "")
