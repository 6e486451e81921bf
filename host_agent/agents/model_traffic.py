"""What the gateway sees of the agents: which conversation a model call belongs to, and whether an agent
that sandcastle does not drive, as in `sc claude`, is at work."""

import functools
import time
from collections.abc import Callable

from host_agent.api.agent_events import Usage
from host_agent.gateway.exchange import Exchange
from host_agent.policy.model.routes import apis_at

_QUIET_SECONDS = 120
# Claude Code's and Codex's. A subagent sends its parent's session.
_SESSION_HEADERS = ("x-claude-code-session-id", "session-id")


class ModelTraffic:
    def __init__(self, accounted_for: Callable[[], bool], count: Callable[[str, Usage], None]) -> None:
        """While `accounted_for()`, traffic is put down to a conversation, whose end is known exactly.
        `count` takes each model call's session and cost."""
        self._count = count
        self._accounted_for = accounted_for
        self._busy_until = 0.0

    def recent(self) -> bool:
        return time.monotonic() < self._busy_until

    def _note(self) -> None:
        if not self._accounted_for():
            self._busy_until = time.monotonic() + _QUIET_SECONDS

    async def watch(self, exchange: Exchange) -> None:
        """A gate that refuses nothing."""
        if "POST" in exchange.target.methods and apis_at(exchange.target, exchange.settings.agents):
            self._note()
            exchange.message_readers.append(lambda _, from_client: self._note() if from_client else None)
            for name in _SESSION_HEADERS:
                if session := exchange.request.headers.get(name):
                    exchange.usage_listeners.append(functools.partial(self._count, session[:1000]))
                    break
