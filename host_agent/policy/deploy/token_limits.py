"""Hiding a token does not stop its misuse. Where one is bound to Vercel's or Cloudflare's API, the routes
that deploying needs pass, as do those in the user's `token_routes`. Every other request asks."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import override
from urllib.parse import parse_qsl

from host_agent.api.settings import Settings
from host_agent.policy import paths
from host_agent.policy.decision import Decision, Request
from host_agent.policy.deploy.replies import MASK
from host_agent.policy.deploy.routes import CLOUDFLARE, VERCEL, Provider, provider_at
from host_agent.policy.gate_kind import GateKind
from host_agent.policy.network import Policy
from host_agent.policy.parser import parse_rule, suggestion
from host_agent.policy.rules import Rule, RuleError

_EXAMPLE = "api.vercel.com GET /v3/env/pull/prj_123/preview"
# A read may have any other parameter, since its reply is masked whatever it asks for.
_RISKY_PARAMETER = re.compile("decrypt|method", re.IGNORECASE)
_VERCEL_VARIABLES = re.compile(r"/env(?:/.*)?|/projects/[^/]+/env(?:/.*)?")
_SCRIPT_UPLOAD = re.compile(r"/accounts/[^/]+/(?:workers/(?:scripts|workers)|pages/projects)/.*")
_DELETES_OBJECTS = re.compile(rb'"deleted_classes":\s*\[\s*"|"state":\s*"deleted"')
_CUSTOM_DOMAINS = re.compile(r"/accounts/[^/]+/workers/scripts/[^/]+/domains/records")


def parse_token_route(text: str) -> Rule:
    rule = parse_rule(text)
    if rule.action != "allow":
        raise RuleError(f"`{text}`: leave out `{rule.action}`. Such a rule belongs in the allowlist.")
    if not (rule.methods and rule.path):
        raise RuleError(f"`{text}`: give a domain, methods and a path, as in `{_EXAMPLE}`.")
    if not provider_at(rule.domain) or rule.scope == "*.":
        raise RuleError(f"`{text}`: tokens are limited only at api.vercel.com and api.cloudflare.com.")
    return Rule("allow", "=", rule.domain, rule.port, rule.methods, rule.path, "token_routes in your config")


def token_route_for(request: Request) -> str | None:
    """The entry of `token_routes` that would let it through."""
    return suggestion(f"{request.domain} {request.method_list} {request.path}")


@dataclass(frozen=True)
class TokenLimit:
    """What a secret may do at one of a provider's domains."""

    secret: str
    provider: Provider
    user_routes: tuple[Rule, ...]

    def judge(self, request: Request) -> Decision:
        """For a request that the rules allow."""
        if rule := self._user_route(request):
            return Decision("allow", f"{self.secret} may be used for {rule.cited}")
        if self._is_link_fetching_variables(request):
            # Holding it would stall every `vercel link`, which succeeds without it.
            return Decision(
                "deny", "`vercel link` does not need the project's secrets. Use `vercel env pull`"
            )
        if objection := self._objection(request):
            return Decision("ask", f"needs approval: {self.secret} is limited to deploying, and {objection}")
        return Decision("allow", f"{self.secret} may be used to deploy")

    def listed_routes(self) -> list[tuple[str, str]]:
        """Each route that does not ask, and where it comes from."""
        prefix = self.provider.usual_prefix
        built_in = [(route.methods, prefix + route.path, "deploying") for route in self.provider.routes]
        named = [(rule.methods, rule.path or "", rule.source) for rule in self.user_routes]
        return [(f"{','.join(sorted(methods))} {path}", source) for methods, path, source in built_in + named]

    def masks_reply(self, request: Request) -> bool:
        """Approving a write is no consent to the secrets that its reply repeats. Naming a read is."""
        if request.methods == {"GET"} and self._user_route(request):
            return False
        spellings = {reading.lower().rstrip("/") for reading in paths.readings(request.path)}
        return any(self._masks_reply_at(request.method, path) for path in spellings)

    def _masks_reply_at(self, method: str, path: str) -> bool:
        if routes := self.provider.routes_at(path):
            is_source_code = method == "GET" and all("GET" not in route.methods for route in routes)
            return not (is_source_code or routes[0].returns_logs)
        return bool(self.provider.also_masked.fullmatch(self.provider.route_path(path)))

    def is_upload(self, request: Request) -> bool:
        return request.method in ("POST", "PUT", "PATCH") and self._is_at(CLOUDFLARE, _SCRIPT_UPLOAD, request)

    def judge_upload(self, request: Request, start: bytes) -> Decision | None:
        """Catches mistakes that lose data. Wrangler puts the metadata at the `start` of the body."""
        if MASK.encode() in start:
            return Decision("deny", f"it would replace a variable's real value with the text {MASK}")
        metadata = start.partition(b"\r\n--")[0]
        if _DELETES_OBJECTS.search(metadata) and not self._user_route(request):
            return Decision("ask", "needs approval: this deploy deletes a Durable Object class and its data")
        return None

    def must_keep_dns_records(self, request: Request) -> bool:
        is_attaching = request.method == "PUT" and self._is_at(CLOUDFLARE, _CUSTOM_DOMAINS, request)
        return is_attaching and not self._user_route(request)

    def _is_at(self, provider: Provider, pattern: re.Pattern[str], request: Request) -> bool:
        return self.provider is provider and bool(pattern.fullmatch(provider.route_path(request.path)))

    def _user_route(self, request: Request) -> Rule | None:
        fitting = (r for r in self.user_routes if r.covers_port(request.port) and r.covers_request(request))
        return next(fitting, None)

    def _is_link_fetching_variables(self, request: Request) -> bool:
        is_link = ("source", "vercel-cli:link") in _parameters(request)
        return is_link and self._is_at(VERCEL, _VERCEL_VARIABLES, request)

    def _objection(self, request: Request) -> str | None:
        if len(request.methods) > 1:
            return "this request names more than one method"
        method = "GET" if request.method == "HEAD" else request.method
        if not any(method in route.methods for route in self.provider.routes_at(request.path)):
            if method != "GET":
                return "this write is not part of that"
            if self._is_at(VERCEL, _VERCEL_VARIABLES, request):
                return "this read returns environment variables, secret ones included"
            return "this read is not part of that, so it may return secrets"
        for name, _ in _parameters(request):
            if _RISKY_PARAMETER.search(name) or (
                method != "GET" and name not in self.provider.write_parameters
            ):
                return f"the query parameter {name[:40]!a} is not part of that"
        return None


def _parameters(request: Request) -> list[tuple[str, str]]:
    """Some servers also split the query at semicolons."""
    return parse_qsl(request.target.partition("?")[2].replace(";", "&"), keep_blank_values=True)


def limit_at(domain: str, secret: str, token_routes: Sequence[str]) -> TokenLimit | None:
    if not (provider := provider_at(domain)):
        return None
    rules = map(parse_token_route, token_routes)
    return TokenLimit(secret, provider, tuple(rule for rule in rules if rule.domain == domain))


class DeployKind(GateKind):
    """Limits a Vercel or Cloudflare token to deploying."""

    name = "deploy"
    factory = "host_agent.gates.deploy:create_gate"
    refusal_format = "host_agent.gates.deploy:refusal_format"

    def __init__(self, settings: Settings, secrets: Mapping[str, str]) -> None:
        super().__init__(settings, secrets)
        limits = {domain: limit_at(domain, name, settings.token_routes) for domain, name in secrets.items()}
        self.limits = {domain: limit for domain, limit in limits.items() if limit}

    @override
    def limit(self, request: Request) -> Decision | None:
        limit = self.limits.get(request.domain)
        return limit.judge(request) if limit else None

    @override
    def explain(self, request: Request, so_far: Decision) -> Decision:
        limit = self.limits.get(request.domain)
        if limit and limit.masks_reply(request):
            return replace(so_far, reason=f"{so_far.reason}; secrets in the reply are masked")
        return so_far


def token_limits(policy: Policy) -> dict[str, TokenLimit]:
    """By domain."""
    return policy.gate(DeployKind).limits
