"""Which of the user's secrets an agent signs in with."""

from dataclasses import dataclass

from host_agent.api.agent_settings import (
    API_DOMAINS,
    CHATGPT_DOMAIN,
    CHATGPT_TOKEN,
    KEY_NAMES,
    AgentName,
    AgentSettings,
    jwt_claims,
)
from host_agent.gateway.vault import Vault

NO_KEY = "no-key-is-needed"


@dataclass(frozen=True)
class Login:
    name: str
    placeholder: str
    chatgpt_account: str | None = None


def login_of(agent: AgentName, settings: AgentSettings, vault: Vault) -> Login | None:
    endpoint = settings.endpoints.get(agent)
    for name in KEY_NAMES[agent]:
        if name == CHATGPT_TOKEN:
            if not endpoint and (placeholder := vault.bound_to(CHATGPT_DOMAIN).get(name)):
                return Login(name, placeholder, _account_in(vault.secrets[name].value))
        elif placeholder := vault.bound_to(endpoint.domain if endpoint else API_DOMAINS[agent]).get(name):
            return Login(name, placeholder)
    # A local model may want no key, but the agents do not start without one.
    return Login(KEY_NAMES[agent][0], NO_KEY) if endpoint else None


def _account_in(token: str) -> str | None:
    """Codex starts no turn unless the service lists this id. It is a name, and grants nothing."""
    match jwt_claims(token):
        case {"https://api.openai.com/auth": {"chatgpt_account_id": str(account)}}:
            return account
    return None
