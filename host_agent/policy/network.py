"""`deny` beats `ask`, which beats the rest. Allows add up, and the order of rules means nothing."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from host_agent.api.settings import Settings
from host_agent.policy import token_limits, tool_routes
from host_agent.policy.aws.keys import is_under_aws
from host_agent.policy.decision import WEB_PORTS, Decision, Request, place
from host_agent.policy.inspected import must_inspect
from host_agent.policy.parser import parse_rule
from host_agent.policy.rules import Rule, RuleError

MAX_RULES = 20_000


class Policy:
    def __init__(self, settings: Settings, bindings: Mapping[str, Sequence[str]]) -> None:
        """`bindings` gives each secret's domains. Raises RuleError for rules that cannot stand together."""
        if len(settings.rules) > MAX_RULES:
            raise RuleError(
                f"There are more than {MAX_RULES} rules. A rule for a domain covers its subdomains."
            )
        self._settings = settings
        self.rules = [parse_rule(line.text, line.source) for line in settings.rules]
        self._by_domain: dict[str, list[Rule]] = defaultdict(list)
        for rule in self.rules:
            self._by_domain[rule.domain].append(rule)
        self._lent_keys = {profile.placeholder for profile in settings.aws}
        bound = {domain: name for name, domains in bindings.items() for domain in domains}
        self._token_limits = {domain: token_limits.limits_for(domain, name) for domain, name in bound.items()}
        self._refuse_hiding(
            {domain: f"the secret {name}" for domain, name in bound.items()} | must_inspect(settings)
        )

    def _refuse_hiding(self, inspected: Mapping[str, str]) -> None:
        detailed = [rule for rule in self.rules if rule.looks_inside]
        for opaque in (rule for rule in self.rules if rule.opaque):
            hidden = [
                f"{domain} from {reader}"
                for domain, reader in inspected.items()
                if opaque.covers_domain(domain)
            ]
            hidden += [f"traffic from {rule.cited}" for rule in detailed if opaque.shares_traffic_with(rule)]
            if hidden:
                raise RuleError(
                    f"{opaque.cited} would hide {hidden[0]}. "
                    f"Remove it, or name only the domain that needs it, as in `{opaque.action} =NAME:PORT`."
                )

    def about(self, domain: str) -> Iterator[Rule]:
        """The rules that cover a domain on some port, the closest first."""
        parent = domain
        while parent:
            yield from (rule for rule in self._by_domain.get(parent, ()) if rule.covers_domain(domain))
            parent = parent.partition(".")[2]

    def _at(self, domain: str, port: int) -> list[Rule]:
        return [rule for rule in self.about(domain) if rule.covers_port(port)]

    def extra_ports(self, domain: str) -> set[int]:
        """The ports beyond the web's at which the sandbox needs a listener for this name."""
        return {r.port for r in self.about(domain) if r.port and r.action != "deny"} - set(WEB_PORTS)

    def opaque_rule(self, domain: str, port: int) -> Rule | None:
        """The rule under which connections there are relayed unread, if there is one."""
        opaque = [rule for rule in self._at(domain, port) if rule.opaque]
        return min(opaque, key=lambda rule: rule.action != "tcp", default=None)

    def decide_connection(self, domain: str, port: int) -> Decision:
        """By name and port alone: `allow` means that at least some request there is allowed."""
        rules = [rule for rule in self._at(domain, port) if not (rule.restricts and rule.looks_inside)]
        return _strongest(rules) or _unlisted(domain, port)

    def decide(self, request: Request) -> Decision:
        if self._settings.tools and (ruling := tool_routes.judge_route(request, self._settings)):
            return ruling
        rules = self._at(request.domain, request.port)
        fitting = [rule for rule in rules if rule.covers_request(request)]
        if fitting:  # a token's limits only narrow what the rules grant
            fitting += [r for r in self._token_limits.get(request.domain, ()) if r.covers_request(request)]
        if decision := _strongest(fitting):
            return decision
        if request.aws_key in self._lent_keys and is_under_aws(request.domain):  # the AWS gate goes on
            return Decision("allow", "it is signed for a lent AWS profile")
        granted = [rule for rule in rules if not rule.restricts]
        if not granted:
            return _unlisted(request.domain, request.port)
        methods = ",".join(sorted(request.methods))
        wanted = f"={place(request.domain, request.port)} {methods}"
        try:
            missing = str(parse_rule(wanted))
        except RuleError:
            missing = None
        reason = f"{methods} {request.path[:200]} is outside {' and '.join(r.cited for r in granted[:3])}"
        return Decision("deny", reason, missing)


def _strongest(rules: list[Rule]) -> Decision | None:
    for rule in rules:
        if rule.action == "deny":
            return Decision("deny", f"denied by {rule.cited}")
    for rule in rules:
        if rule.action == "ask":
            return Decision("ask", f"needs approval under {rule.cited}")
    return Decision("allow", f"allowed by {rules[0].cited}") if rules else None


def _unlisted(domain: str, port: int) -> Decision:
    where = place(domain, port)
    try:
        return Decision("deny", f"{where} is not on the allowlist", str(parse_rule(where)))
    except RuleError:
        return Decision("deny", f"{where} is not a name that a rule can allow")
