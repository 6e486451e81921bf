"""Works out the gateway's decision for a request, with the functions that the gateway uses."""

import re
from urllib.parse import quote, urlsplit

from host_agent.api.agent_settings import AgentSettings
from host_agent.api.git import GitAccess
from host_agent.policy import addresses
from host_agent.policy.decision import Decision, Request
from host_agent.policy.deploy.token_limits import token_limits, token_route_for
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
    return policy.explain(request, policy.settings.model_copy(update={"agents": agents, "git": git}))


def missing_token_route(policy: Policy, request: Request) -> str | None:
    """The entry of `token_routes` that would lift a token's limit for it, if one applies."""
    limit = token_limits(policy).get(request.domain)
    return token_route_for(request) if limit and limit.judge(request).verdict != "allow" else None
