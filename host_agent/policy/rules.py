from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from host_agent.policy import paths
from host_agent.policy.decision import WEB_PORTS, Request

type Action = Literal["allow", "ask", "deny", "tunnel", "tcp"]
type Scope = Literal["", "=", "*."]
"""As written before the domain: it and its subdomains, it alone, or its subdomains alone."""


class RuleError(ValueError):
    """Says where the rule is, what is wrong, and what would work."""


@dataclass(frozen=True)
class Rule:
    action: Action
    scope: Scope
    domain: str
    port: int | None = None
    methods: frozenset[str] = frozenset()
    path: str | None = None
    source: str = field(default="", compare=False)

    def __str__(self) -> str:
        return self._text

    @cached_property
    def _text(self) -> str:
        name = f"[{self.domain}]" if ":" in self.domain else self.domain
        words = [
            "" if self.action == "allow" else self.action,
            f"{self.scope}{name}{f':{self.port}' if self.port else ''}",
            ",".join(sorted(self.methods)),
            self.path,
        ]
        return " ".join(filter(None, words))

    @cached_property
    def cited(self) -> str:
        return f"`{self}` ({self.source})" if self.source else f"`{self}`"

    @property
    def restricts(self) -> bool:
        return self.action in ("ask", "deny")

    @property
    def opaque(self) -> bool:
        """Its traffic is relayed without being read."""
        return self.action in ("tunnel", "tcp")

    @property
    def looks_inside(self) -> bool:
        return bool(self.methods or self.path)

    @property
    def sample(self) -> str:
        """The highest name that it covers, where `*` is any label that no rule names."""
        return f"*.{self.domain}" if self.scope == "*." else self.domain

    def covers_domain(self, domain: str) -> bool:
        if domain == self.domain:
            return self.scope != "*."
        return self.scope != "=" and domain.endswith(f".{self.domain}")

    def covers_port(self, port: int) -> bool:
        """With no port, a grant is for the web's ports and a restriction is for all."""
        return port == self.port if self.port else self.restricts or port in WEB_PORTS

    def covers_request(self, request: Request) -> bool:
        """Given that it covers the request's domain and port."""
        if self.restricts:
            method_fits = not self.methods or bool(request.methods & self.methods)
            return method_fits and (not self.path or paths.might_match(self.path, request.path))
        method_fits = not self.methods or request.methods <= self.methods
        return method_fits and (not self.path or paths.surely_matches(self.path, request.path))

    def shares_traffic_with(self, other: "Rule") -> bool:
        ports = {*WEB_PORTS, self.port or 80, other.port or 80}
        return (self.covers_domain(other.sample) or other.covers_domain(self.sample)) and any(
            self.covers_port(port) and other.covers_port(port) for port in ports
        )
