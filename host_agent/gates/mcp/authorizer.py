"""Decides on each message to an MCP server, and logs each tool call and how it ended."""

import json
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from host_agent.api.mcp import McpPolicy
from host_agent.gateway.enforcer import Enforcer
from host_agent.policy.decision import Decision
from host_agent.policy.mcp import calls, replies
from host_agent.policy.mcp.calls import arguments_sha256
from host_agent.policy.mcp.messages import Message, Sent
from host_agent.policy.mcp.methods import decide_message
from host_agent.util.counters import counting

_QUESTION_LENGTH = 4000


@dataclass
class LoggedCall:
    enforcer: Enforcer
    domain: str
    names: dict[str, Any]
    decision: Decision
    record: int
    began: float = field(default_factory=time.monotonic)
    ended: bool = False

    def end(self, outcome: replies.Outcome) -> None:
        if not self.ended:
            self.ended = True
            ms = max(1, round((time.monotonic() - self.began) * 1000))
            told = Decision("allow", f"the call to {self.names['tool']} ended: {outcome}")
            self.enforcer.note(
                "tool_result", self.domain, told, call=self.record, **self.names, outcome=outcome, ms=ms
            )

    def answered(self, answer: Message) -> Message:
        self.end(replies.outcome_of(answer))
        return replies.stamped(answer, self.record)


class Authorizer:
    def __init__(self, enforcer: Enforcer, counters: Path) -> None:
        self._enforcer = enforcer
        self._counters = counters
        counters.mkdir(exist_ok=True)

    def policy(self, server: str) -> McpPolicy:
        """The server's current policy. One that has just been removed gets the empty policy."""
        found = self._enforcer.settings.tools.get(server)
        return found.policy if found else McpPolicy()

    async def judge_call(self, server: str, domain: str, sent: Sent) -> LoggedCall:
        """Waits for the user if it must. Raises if the log cannot be written."""
        tool = str(sent.params.get("name"))[:128]
        names = {"server": server, "tool": tool}
        details = names | {"arguments_sha256": arguments_sha256(sent.arguments)}
        question = f"{server}: {tool} {json.dumps(sent.arguments)}"

        def decide() -> Decision:
            decision = decide_message(self.policy(server), sent)
            if decision.verdict == "ask" and len(question) > _QUESTION_LENGTH:
                # Cut short, it could hide the argument that matters.
                cause = f"its arguments are over {_QUESTION_LENGTH} characters, too long to show to the user"
                return Decision("deny", f"{decision.reason}, and {cause}")
            return decision

        decision = await self._enforcer.decide_with_user(domain, question, object(), decide, **details)
        if decision.verdict == "allow":
            decision = self._count(server, tool) or decision
        record = self._enforcer.audit.record("tool", domain, decision, **details)
        return LoggedCall(self._enforcer, domain, names, decision, record)

    def _count(self, server: str, tool: str) -> Decision | None:
        policy = self.policy(server)
        if not calls.limits_on(policy, tool):
            return None
        try:
            with counting(self._counters / f"{server}.json") as tally:
                return calls.spend(policy, tool, tally, time.time())
        except (OSError, ValueError):
            return Decision("deny", f"the tool {tool} has a rate limit, and its count cannot be kept")
