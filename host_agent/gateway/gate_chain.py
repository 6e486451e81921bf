"""The gates that a request passes once the rules allow it."""

from host_agent.gateway.exchange import Gate


class GateChain(list[Gate]):
    def add(self, name: str, gate: Gate) -> None:
        self.append(gate)
