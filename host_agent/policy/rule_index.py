"""Finds the few rules that could be about a request, without looking at the others."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import product

from host_agent.policy import paths
from host_agent.policy.decision import Request
from host_agent.policy.rules import Rule

_FEW = 4


class RuleIndex:
    """It gives those of the closest domain first, and those of one domain in their own order."""

    def __init__(self, rules: Iterable[Rule]) -> None:
        self._by_domain: dict[str, list[Rule]] = defaultdict(list)
        for rule in rules:
            self._by_domain[rule.domain].append(rule)
        self._crowds = {name: _Crowd(own) for name, own in self._by_domain.items() if len(own) > _FEW}

    def _listed(self, domain: str) -> Iterator[str]:
        while domain:
            if domain in self._by_domain:
                yield domain
            domain = domain.partition(".")[2]

    def about(self, domain: str) -> Iterator[Rule]:
        """The rules that cover a domain on some port."""
        return (r for name in self._listed(domain) for r in self._by_domain[name] if r.covers_domain(domain))

    def stand_in(self, domain: str) -> str:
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


class _Crowd:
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
