"""How each agent logs in, and is started so that it asks nothing first and calls only its model."""

import json
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from host_agent.api.agent_settings import (
    API_DOMAINS,
    CHATGPT_DOMAIN,
    CHATGPT_TOKEN,
    KEY_NAMES,
    AgentName,
    AgentSettings,
    jwt_claims,
)
from host_agent.api.launch import WORKSPACE
from host_agent.gateway.vault import Vault

NO_KEY = "no-key-is-needed"

PROGRAMS: dict[AgentName, str] = {
    "claude": "claude_agent_sdk/_bundled/claude",
    "codex": "codex_cli_bin/bin/codex",
}
"""Within each one's pinned package."""
INSTRUCTION_FILES = (".claude/CLAUDE.md", ".codex/AGENTS.md")
# A stdio server may have its set-up to run first, and a call may wait for the user.
_MCP_START_SECONDS = 120
_MCP_CALL_SECONDS = 3600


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


@dataclass(frozen=True)
class Launcher:
    arguments: list[str]
    variables: dict[str, str] = field(default_factory=dict)
    home_keys: dict[str, dict[str, Any]] = field(default_factory=dict)
    """Keys that JSON files in the home folder must have."""
    home_files: dict[str, str] = field(default_factory=dict)

    def script(self, agent: AgentName, program: str) -> str:
        absent = f"{agent} is not on this host yet. Outside the sandbox, run `sc {agent}` once."
        return "\n".join(
            [
                "#!/bin/sh",
                f"[ -x {program} ] || {{ echo {shlex.quote(absent)} >&2; exit 127; }}",
                f"unset {' '.join(KEY_NAMES[agent])}" if agent == "claude" else "",
                *(f"export {name}={shlex.quote(value)}" for name, value in self.variables.items()),
                f'exec {shlex.join([program, *self.arguments])} "$@"\n',
            ]
        )


def launcher_of(
    agent: AgentName, settings: AgentSettings, login: Login | None, servers: Mapping[str, str]
) -> Launcher:
    """`servers` gives each MCP server's URL."""
    return (_claude if agent == "claude" else _codex)(settings, login, servers)


def _claude(settings: AgentSettings, login: Login | None, servers: Mapping[str, str]) -> Launcher:
    quiet = ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "DISABLE_AUTOUPDATER", "DISABLE_INSTALLATION_CHECKS")
    variables = dict.fromkeys((*quiet, "CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL"), "1")
    state = {"hasCompletedOnboarding": True, "projects": {WORKSPACE: {"hasTrustDialogAccepted": True}}}
    if login:
        variables[login.name] = login.placeholder
        state["customApiKeyResponses"] = {"approved": [login.placeholder[-20:]]}
    if endpoint := settings.endpoints.get("claude"):
        variables["ANTHROPIC_BASE_URL"] = endpoint.url
    if model := settings.models.get("claude"):
        variables["ANTHROPIC_MODEL"] = model
    options = {
        "skipDangerousModePermissionPrompt": True,
        "enableAllProjectMcpServers": True,
        "skipWebFetchPreflight": True,  # the allowlist decides, and the provider need not hear of it
        "cleanupPeriodDays": 36500,  # or it deletes conversations after a month
        "permissions": {"deny": [] if settings.web_search else ["WebSearch"]},
    }
    arguments = ["--dangerously-skip-permissions", f"--settings={json.dumps(options)}"]
    if servers:
        each = {"type": "http", "timeout": _MCP_CALL_SECONDS * 1000}
        declared = {"mcpServers": {name: each | {"url": url} for name, url in servers.items()}}
        arguments.insert(0, f"--mcp-config={json.dumps(declared)}")
        waits = ("MCP_TIMEOUT", "CLAUDE_CODE_MCP_STARTUP_WAIT_MS")
        variables |= dict.fromkeys(waits, str(_MCP_START_SECONDS * 1000))
    return Launcher(arguments, variables, home_keys={".claude.json": state})


def _codex(settings: AgentSettings, login: Login | None, servers: Mapping[str, str]) -> Launcher:
    unwanted = ("plugins", "apps", "api_key_model_discovery", "image_generation", "daemon_auto_start")
    options: dict[str, str | int] = {
        "approval_policy": "never",
        "sandbox_mode": "danger-full-access",
        "check_for_update_on_startup": False,
        "web_search": "live" if settings.web_search else "disabled",
        "analytics.enabled": False,
        "feedback.enabled": False,
        "tui.show_tooltips": False,
        f"projects.{WORKSPACE}.trust_level": "trusted",
        **{f"features.{name}": False for name in unwanted},
    }
    if endpoint := settings.endpoints.get("codex"):
        provider: dict[str, str | bool] = {"name": endpoint.domain, "base_url": endpoint.url}
        provider |= {"requires_openai_auth": True, "supports_websockets": False}
        options |= {"model_provider": "own"} | {f"model_providers.own.{k}": v for k, v in provider.items()}
    if model := settings.models.get("codex"):
        options["model"] = model
    if servers:  # or a first turn goes ahead without a server that is slow to start
        options["mcp_optional_startup_grace_ms"] = _MCP_START_SECONDS * 1000
    for name, url in servers.items():
        options[f"mcp_servers.{name}.url"] = url
        options[f"mcp_servers.{name}.startup_timeout_sec"] = _MCP_START_SECONDS
        options[f"mcp_servers.{name}.tool_timeout_sec"] = _MCP_CALL_SECONDS
    arguments = [f"--config={key}={json.dumps(value)}" for key, value in options.items()]
    return Launcher(arguments, home_files={".codex/auth.json": _codex_login(login)} if login else {})


def _codex_login(login: Login) -> str:
    if login.name != CHATGPT_TOKEN:
        return json.dumps({"auth_mode": "apikey", "OPENAI_API_KEY": login.placeholder})
    # In this mode Codex takes the tokens as somebody else's, and never tries to refresh them.
    tokens = dict.fromkeys(("id_token", "access_token"), login.placeholder)
    tokens |= {"refresh_token": "", "account_id": login.chatgpt_account or ""}
    return json.dumps(
        {"auth_mode": "chatgptAuthTokens", "tokens": tokens, "last_refresh": "2020-01-01T00:00:00Z"}
    )
