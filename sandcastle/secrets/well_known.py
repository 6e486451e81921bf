"""Secrets whose names say where they may go."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Service:
    domains: tuple[str, ...]
    rare_domains: tuple[str, ...] = ()
    """Bound as well, but reachable only if the user allows them."""
    variables: tuple[str, ...] = ()
    """Names under which its tools look for the token."""


_GITHUB = Service(("github.com", "api.github.com"), ("uploads.github.com",), ("GH_TOKEN",))
_CLOUDFLARE = Service(("api.cloudflare.com",), variables=("CLOUDFLARE_API_TOKEN",))

WELL_KNOWN = {
    "ANTHROPIC_API_KEY": Service(("api.anthropic.com",)),
    "CLAUDE_CODE_OAUTH_TOKEN": Service(("api.anthropic.com",)),
    "OPENAI_API_KEY": Service(("api.openai.com",)),
    "GH_TOKEN": _GITHUB,
    "GITHUB_TOKEN": _GITHUB,
    "VERCEL_TOKEN": Service(("api.vercel.com",)),
    "CLOUDFLARE_TOKEN": _CLOUDFLARE,
    "CLOUDFLARE_API_TOKEN": _CLOUDFLARE,
}


def aliases_of(name: str) -> list[str]:
    return [other for other in WELL_KNOWN[name].variables if other != name] if name in WELL_KNOWN else []
