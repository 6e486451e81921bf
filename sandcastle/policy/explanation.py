"""Works out the gateway's decision for a request, with the functions that the gateway uses."""

import re
from dataclasses import replace
from urllib.parse import quote, urlsplit

from host_agent.api.agent_settings import AgentSettings
from host_agent.api.git import GitAccess
from host_agent.policy import addresses
from host_agent.policy.decision import Decision, Request
from host_agent.policy.deploy.token_limits import token_route_for
from host_agent.policy.git import routes
from host_agent.policy.model.routes import judge_route
from host_agent.policy.network import Policy
from sandcastle.base.errors import SandcastleError

_PORTS = {"http": 80, "ws": 80, "https": 443, "wss": 443}


def typed_request(url: str, method: str) -> Request:
    if not re.fullmatch(r"[A-Za-z]+", method):
        raise SandcastleError(f"`{method}` is not an HTTP method.")
    try:
        parts = urlsplit(url.strip() if "://" in url else f"https://{url.strip()}")
        domain, port = addresses.split_authority(parts.netloc.rpartition("@")[2])
        port = port or _PORTS[parts.scheme]
    except (ValueError, KeyError):
        raise SandcastleError("Give a URL, such as https://example.com/path, or DOMAIN:PORT.") from None
    target = (parts.path or "/") + (f"?{parts.query}" if parts.query else "")
    return Request(domain, port, method.upper(), quote(target, safe="/?%:@!$&'()*+,;=\\"))


def explain(policy: Policy, request: Request, agents: AgentSettings, git: GitAccess) -> Decision:
    if policy.opaque_rule(request.domain, request.port):
        return policy.decide_connection(request.domain, request.port)
    decision = policy.decide(request)
    if decision.verdict == "deny":
        return decision
    ruling = routes.judge_route(git, request)
    if ruling and (decision.verdict == "allow" or ruling.decision.verdict == "deny"):
        return ruling.decision
    return judge_route(request, agents) or _with_masking(policy, request, decision)


def _with_masking(policy: Policy, request: Request, decision: Decision) -> Decision:
    limit = policy.token_limits.get(request.domain)
    if limit and limit.masks_reply(request):
        return replace(decision, reason=f"{decision.reason}; secrets in the reply are masked")
    return decision


def missing_token_route(policy: Policy, request: Request) -> str | None:
    """The entry of `token_routes` that would lift a token's limit for it, if one applies."""
    limit = policy.token_limits.get(request.domain)
    return token_route_for(request) if limit and limit.judge(request).verdict != "allow" else None
