"""The gates that a request passes once the rules allow it.

One chain serves the agent's sandbox and those of its stdio MCP servers, so that they share a budget and a
branch. A gate therefore takes the settings and secrets from the exchange.
"""

import pkgutil
from collections.abc import Callable, Iterator, Sequence

from host_agent.gateway.exchange import Exchange, Gate, RefusalFormat
from host_agent.policy.gate_kind import GateKind


class GateChain:
    def __init__(self, kinds: Sequence[type[GateKind]]) -> None:
        self.kinds = kinds
        self._gates: list[Gate] = []
        self._formats: list[Callable[[Exchange], RefusalFormat | None]] = [
            pkgutil.resolve_name(kind.refusal_format) for kind in kinds if kind.refusal_format
        ]

    def build(self, sandbox: object) -> None:
        """Makes every gate, passing the `RunningSandbox` to its factory."""
        self._gates = [pkgutil.resolve_name(kind.factory)(sandbox) for kind in self.kinds]

    def get[G](self, gate_type: type[G]) -> G:
        """For a feature that reads or adjusts its gate, as the lease does the budget's."""
        for gate in self:
            if isinstance(gate, gate_type):
                return gate
        raise LookupError(f"No gate is a {gate_type.__name__}.")

    def refusal_format(self, exchange: Exchange) -> RefusalFormat | None:
        """That of the first gate that knows the client's protocol."""
        for format_for in self._formats:
            if found := format_for(exchange):
                return found
        return None

    def __iter__(self) -> Iterator[Gate]:
        if len(self._gates) != len(self.kinds):  # no request may skip a gate
            raise RuntimeError("The gates have not been built.")
        return iter(self._gates)
