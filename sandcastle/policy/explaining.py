"""What the gateway would decide, from the same function that it uses."""

import re
from urllib.parse import quote, urlsplit

from host_agent.api.agent_settings import AgentSettings
from host_agent.api.git import GitAccess
from host_agent.policy import domains, git_routes
from host_agent.policy.decision import Decision, Request
from host_agent.policy.model_api import judge_route
from host_agent.policy.network import Policy
from sandcastle.errors import SandcastleError

_PORTS = {"http": 80, "ws": 80, "https": 443, "wss": 443}


def typed_request(url: str, method: str) -> Request:
    if not re.fullmatch(r"[A-Za-z]+", method):
        raise SandcastleError(f"`{method}` is not an HTTP method.")
    try:
        parts = urlsplit(url.strip() if "://" in url else f"https://{url.strip()}")
        domain, port = domains.split_authority(parts.netloc.rpartition("@")[2])
        port = port or _PORTS[parts.scheme]
    except (ValueError, KeyError):
        raise SandcastleError("Give a URL, such as https://example.com/path, or DOMAIN:PORT.") from None
    target = (parts.path or "/") + (parts.query and f"?{parts.query}")
    return Request(domain, port, method.upper(), quote(target, safe="/?%:@!$&'()*+,;=\\"))


def explain(policy: Policy, request: Request, agents: AgentSettings, git: GitAccess) -> Decision:
    if policy.opaque_rule(request.domain, request.port):
        return policy.decide_connection(request.domain, request.port)
    decision = policy.decide(request)
    if decision.verdict == "deny":
        return decision
    ruling = git_routes.judge_route(git, request)
    if ruling and (decision.verdict == "allow" or ruling.decision.verdict == "deny"):
        return ruling.decision
    return judge_route(request, agents) or decision
