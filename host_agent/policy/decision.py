"""A request as the policy sees it, and the decision about it."""

from dataclasses import dataclass
from typing import Literal

type Verdict = Literal["allow", "deny", "ask"]

WEB_PORTS = (80, 443)


@dataclass(frozen=True)
class Decision:
    verdict: Verdict
    reason: str
    missing_rule: str | None = None
    """The line that would allow a request that no rule covers. Such a request may be put to the user."""
    hold_seconds: float | None = None
    """How long an `ask` may wait, for a client that would hang up before the usual time."""


@dataclass(frozen=True)
class Request:
    domain: str
    """As `addresses.normalize` returns it."""
    port: int
    method: str
    target: str
    """The path and query, as sent."""
    implied_methods: frozenset[str] = frozenset()
    """Others that the origin may act on, such as one named in a method-override header."""
    tags: tuple[tuple[str, str], ...] = ()
    """What gates have read from its headers, as pairs of a gate's name and a value."""

    def tag(self, gate: str) -> str | None:
        return dict(self.tags).get(gate)

    @property
    def path(self) -> str:
        return self.target.partition("?")[0]

    @property
    def methods(self) -> frozenset[str]:
        return self.implied_methods | {self.method}

    @property
    def method_list(self) -> str:
        """As a rule spells them."""
        return ",".join(sorted(self.methods))


def place(domain: str, port: int) -> str:
    """A domain and port as a rule spells them."""
    name = f"[{domain}]" if ":" in domain else domain
    return name if port in WEB_PORTS else f"{name}:{port}"
