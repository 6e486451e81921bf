"""The agents' part of a sandbox's settings, and the secrets that log them in."""

import base64
import json
from typing import Any, Literal

from host_agent.api.base import Strict

type AgentName = Literal["claude", "codex"]

TITLES: dict[AgentName, str] = {"claude": "Claude Code", "codex": "Codex"}
API_DOMAINS: dict[AgentName, str] = {"claude": "api.anthropic.com", "codex": "api.openai.com"}
CHATGPT_DOMAIN = "chatgpt.com"
CHATGPT_TOKEN = "CHATGPT_ACCESS_TOKEN"
KEY_NAMES: dict[AgentName, tuple[str, ...]] = {
    "claude": ("ANTHROPIC_API_KEY", "CLAUDE_CODE_OAUTH_TOKEN", "ANTHROPIC_AUTH_TOKEN"),
    "codex": ("OPENAI_API_KEY", CHATGPT_TOKEN),
}
"""An agent uses the first that is set."""


def jwt_claims(token: str) -> dict[str, Any]:
    """Unverified. Empty if it is no JWT."""
    try:
        return dict(json.loads(base64.urlsafe_b64decode(token.split(".")[1] + "==")))
    except (ValueError, IndexError, TypeError):
        return {}


class Endpoint(Strict):
    """A model server of the user's own."""

    tls: bool
    domain: str
    port: int
    path: str
    """What comes before the API's routes. Empty, or with a leading slash and no final one."""

    @property
    def url(self) -> str:
        name = f"[{self.domain}]" if ":" in self.domain else self.domain
        port = "" if self.port == (443 if self.tls else 80) else f":{self.port}"
        return f"{'https' if self.tls else 'http'}://{name}{port}{self.path}"


class AgentSettings(Strict):
    web_search: bool = False
    """Whether the model's provider may fetch things on the sandbox's behalf."""
    endpoints: dict[AgentName, Endpoint] = {}
    models: dict[AgentName, str] = {}
