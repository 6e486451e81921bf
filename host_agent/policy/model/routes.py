"""A model's API is a way out too: it stores files, fetches URLs, and serves strangers' accounts.

So only the routes that the agents need are open, only to the user's own key, and the provider may fetch
nothing unless `web_search` is on. This module judges a request's head, and `model_fetching` its body.
"""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

from host_agent.api.agent_settings import API_DOMAINS, CHATGPT_DOMAIN, AgentName, AgentSettings
from host_agent.policy import paths
from host_agent.policy.decision import Decision, Request

WEB_SEARCH_HINT = "To allow that, the user can set `web_search = true` in .sc/config.toml"

_CLAUDE_ROUTES = ("POST /v1/messages", "POST /v1/messages/count_tokens", "GET /v1/models")
# An organisation's own settings for Claude Code should hold in a sandbox too.
_CLAUDE_EXTRAS = ("GET /api/claude_code/settings", "GET /api/claude_code/policy_limits", "HEAD /api/hello")
_CODEX_ROUTES = ("GET,POST /responses", "POST /responses", "POST /responses/compact", "GET /models")
_CODEX_SEARCH = "POST /alpha/search"
_CHATGPT_EXTRAS = tuple(
    f"GET /backend-api/wham/{end}"
    for end in ("accounts/check", "settings/user", "usage", "rate-limit-reset-credits")
)

_KEY_HEADERS = ("authorization", "x-api-key", "api-key", "sec-websocket-protocol")


@dataclass(frozen=True)
class ModelApi:
    agent: AgentName
    base: str
    """What comes before its routes."""
    extras: tuple[str, ...] = ()
    own: bool = False
    """The user's own endpoint, which may need no key."""

    def under_base(self, route: str) -> str:
        return route.replace(" ", f" {self.base}", 1)


_PROVIDERS = {
    API_DOMAINS["claude"]: ModelApi("claude", "", _CLAUDE_EXTRAS),
    API_DOMAINS["codex"]: ModelApi("codex", "/v1"),
    CHATGPT_DOMAIN: ModelApi("codex", "/backend-api/codex", _CHATGPT_EXTRAS),
}


def model_domains(settings: AgentSettings) -> list[str]:
    return [*_PROVIDERS, *(endpoint.domain for endpoint in settings.endpoints.values())]


def apis_at(request: Request, settings: AgentSettings) -> list[ModelApi]:
    """Empty unless the request is to a model's API. Both agents may share one endpoint."""
    if request.domain in _PROVIDERS:
        return [_PROVIDERS[request.domain]]
    return [
        ModelApi(agent, at.path, ("HEAD /api/hello", f"HEAD {at.path}/api/hello"), own=True)
        for agent, at in settings.endpoints.items()
        if (at.domain, at.port) == (request.domain, request.port)
        and paths.might_match(f"{at.path}/*", request.path)
    ]


def judge_route(request: Request, settings: AgentSettings) -> Decision | None:
    """A refusal, or None. A path must be spelt exactly, so no server can read it as another."""
    apis = apis_at(request, settings)
    route = f"{request.method_list} {request.path}"
    for api in apis:
        needed = _CLAUDE_ROUTES if api.agent == "claude" else _CODEX_ROUTES
        if route in (*map(api.under_base, needed), *api.extras):
            return None
        if api.agent == "codex" and route == api.under_base(_CODEX_SEARCH):
            return None if settings.web_search else refuse_fetching("a web search")
    reason = f"{route[:200]} is not among the routes of the model's API that the agents need"
    return Decision("deny", f"{reason}, and no rule opens others") if apis else None


def judge_key(
    api: ModelApi, headers: Iterable[tuple[str, str]], placeholders: Collection[str]
) -> Decision | None:
    """`placeholders` are those of the secrets that are bound to the request's domain."""
    if api.own and not placeholders:
        return None
    keys = [value.removeprefix("Bearer ") for name, value in headers if name.lower() in _KEY_HEADERS]
    if keys and all(key in placeholders for key in keys):
        return None
    fault = "a key that the user did not configure" if keys else "no key"
    return Decision(
        "deny",
        f"the model's API is open only to the user's own key, and this request has {fault}. "
        f"The user can set one with `sc login {api.agent}`",
    )


def refuse_fetching(what: str) -> Decision:
    return Decision(
        "deny", f"{what} would have the model's provider reach out, past the allowlist. {WEB_SEARCH_HINT}"
    )
