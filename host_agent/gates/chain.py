"""The gates that a request passes once the rules allow it.

One chain serves the agent's sandbox and those of its stdio MCP servers, so that they share a budget and a
branch. A gate therefore takes the settings and secrets from the exchange.
"""

from collections.abc import Iterator
from typing import Literal, get_args

from host_agent.gateway.exchange import Gate

GateName = Literal[
    "deploy",
    "tunnel",  # before git, which would take the tunnel's login for a stranger's
    "tools",
    "model",
    "model_traffic",
    "git",
    "aws",
    "budget",  # last, so that only calls that go out are charged
]
"""In the order in which they judge."""


class GateChain:
    def __init__(self) -> None:
        self._gates: dict[GateName, Gate] = {}
        self._ordered: list[Gate] = []

    def add(self, name: GateName, gate: Gate) -> None:
        self._gates[name] = gate
        self._ordered = [self._gates[each] for each in get_args(GateName) if each in self._gates]

    def check_complete(self) -> None:
        """Called before a gateway opens, so that no request is judged by only some of the gates."""
        if missing := [name for name in get_args(GateName) if name not in self._gates]:
            raise RuntimeError(f"These gates were never added: {', '.join(missing)}")

    def __iter__(self) -> Iterator[Gate]:
        return iter(self._ordered)
