"""A network rule, and an index that finds the few rules that could match a request."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import product
from typing import Literal

from host_agent.policy import paths
from host_agent.policy.decision import WEB_PORTS, Request

type Action = Literal["allow", "ask", "deny", "tunnel", "tcp"]
type Scope = Literal["", "=", "*."]
"""As written before the domain: it and its subdomains, it alone, or its subdomains alone."""


_FEW = 4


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


class RuleIndex:
    """It gives those of the closest domain first, and those of one domain in their own order."""

    def __init__(self, rules: Iterable[Rule]) -> None:
        self._by_domain: dict[str, list[Rule]] = defaultdict(list)
        for rule in rules:
            self._by_domain[rule.domain].append(rule)
        self._crowds = {name: _DomainIndex(own) for name, own in self._by_domain.items() if len(own) > _FEW}

    def _listed(self, domain: str) -> Iterator[str]:
        while domain:
            if domain in self._by_domain:
                yield domain
            domain = domain.partition(".")[2]

    def about(self, domain: str) -> Iterator[Rule]:
        """The rules that cover a domain on some port."""
        return (r for name in self._listed(domain) for r in self._by_domain[name] if r.covers_domain(domain))

    def representative(self, domain: str) -> str:
        """A name that the same rules cover. There are few of those, however many a sandbox makes up."""
        return domain if domain in self._by_domain else f"*.{next(self._listed(domain), '')}"

    def covering(self, request: Request) -> list[Rule]:
        return [
            rule
            for name in self._listed(request.domain)
            for rule in (self._crowds[name].near(request) if name in self._crowds else self._by_domain[name])
            if rule.covers_domain(request.domain)
            and rule.covers_port(request.port)
            and rule.covers_request(request)
        ]


class _DomainIndex:
    """The many rules of one domain, by their ports and by how their paths start."""

    def __init__(self, rules: Sequence[Rule]) -> None:
        self._rules = rules
        self._positions: dict[tuple[int | None, str], list[int]] = defaultdict(list)
        for position, rule in enumerate(rules):
            self._positions[rule.port, paths.fixed_start(rule.path or "")].append(position)
        self._lengths = {len(start) for _, start in self._positions}

    def near(self, request: Request) -> list[Rule]:
        keys = product((None, request.port), paths.starts(request.path, self._lengths))
        return [self._rules[at] for at in sorted(at for key in keys for at in self._positions.get(key, ()))]
