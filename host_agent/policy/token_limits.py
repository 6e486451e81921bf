"""Hiding a token does not stop its misuse. With one of these bound, the agent may deploy, but must
ask before it destroys something or mints a credential."""

from host_agent.policy.parser import parse_rule
from host_agent.policy.rules import Rule

_WRITES = "POST,PUT,PATCH"
_LIMITS = {
    "api.vercel.com": (
        "DELETE",
        f"{_WRITES} /*user/tokens*",
        f"{_WRITES} /*edge-config/*/token*",
        f"{_WRITES} /*api-keys*",
        f"{_WRITES} /*oauth/*",
        f"{_WRITES} /*login/*",
        f"{_WRITES} /*projects/*/token",
        f"{_WRITES} /*protection-bypass",
        f"{_WRITES} /*teams/*/members*",
        f"{_WRITES} /*transfer-request*",
    ),
    "api.cloudflare.com": (
        "DELETE",
        f"{_WRITES} /client/v4/user/tokens*",
        f"{_WRITES} /client/v4/accounts/*/tokens*",
        f"{_WRITES} /client/v4/*/service_tokens*",
        f"{_WRITES} /client/v4/*/temp-access-credentials",
        f"{_WRITES} /client/v4/accounts/*/members*",
        f"{_WRITES} /client/v4/*/bulk/delete",
        f"{_WRITES} /client/v4/*/delete_by_ids",
        f"{_WRITES} /client/v4/*/dns_records/batch",
        "GET /client/v4/*tunnel/*/token",
    ),
}
# The same API also answers under the main site's name.
_LIMITS["vercel.com"] = _LIMITS["api.vercel.com"]


def limits_for(domain: str, secret: str) -> list[Rule]:
    source = f"{secret} may deploy, but asks before it deletes or mints a token"
    return [parse_rule(f"ask ={domain} {limit}", source) for limit in _LIMITS.get(domain, ())]
