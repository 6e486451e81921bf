"""Gives an agent its key, as a secret that is bound to its model's API."""

from host_agent.api.agent_settings import API_DOMAINS, KEY_NAMES, TITLES, AgentName
from sandcastle.agents import chatgpt
from sandcastle.api.secrets import remove_secret, save_and_tell
from sandcastle.base.errors import SandcastleError
from sandcastle.base.reporter import Reporter
from sandcastle.config.user import load_user_config
from sandcastle.secrets import store
from sandcastle.secrets.names import usable_value
from sandcastle.secrets.store import Binding
from sandcastle.state.repository import Repository


def key_domain(agent: AgentName) -> str:
    endpoint = load_user_config().agents.settings().endpoints.get(agent)
    if endpoint and not endpoint.tls:
        raise SandcastleError(
            f"agents.{agent}.endpoint is plain HTTP, over which no secret is sent. "
            "If it needs no key, there is nothing to do. If it does, use https."
        )
    return endpoint.domain if endpoint else API_DOMAINS[agent]


def log_in(agent: AgentName, key: str | None, here: Repository | None, reporter: Reporter) -> None:
    """With no `key`, lend the ChatGPT login. For all repositories, unless `here` has a key of its own."""
    present = store.bindings_for(here.git_folder if here else None)
    has_own = any(name in present and present[name].repository for name in KEY_NAMES[agent])
    scope = here if has_own else None
    folder = scope.git_folder if scope else None
    if key is None:
        if agent in load_user_config().agents.settings().endpoints:
            raise SandcastleError(
                "A ChatGPT login does not work with agents.codex.endpoint. Remove that first."
            )
        binding = chatgpt.lent_binding(folder)
    else:
        name, key = _name_and_value(agent, key)
        binding = Binding(name=name, repository=folder, domains=[key_domain(agent)], value=key)
    save_and_tell([binding], [], scope, reporter)
    for name in KEY_NAMES[agent][: KEY_NAMES[agent].index(binding.name)]:
        if rival := present.get(name):
            if not reporter.confirm(f"{name} is set too, and would be used instead. Remove it?"):
                removal = f"sc secret rm {'' if rival.repository else '--global '}{name}"
                raise SandcastleError(f"{TITLES[agent]} still uses {name}. To change that, run: {removal}")
            remove_secret(name, here if rival.repository else None, reporter)


def _name_and_value(agent: AgentName, typed: str) -> tuple[str, str]:
    key = usable_value("the key", typed)
    if len(key.split()) > 1 or key.startswith((*KEY_NAMES[agent], '"', "'")):
        raise SandcastleError("Give the key alone, with no name, quotes or spaces.")
    if key_domain(agent) == API_DOMAINS[agent]:  # one provider must never be sent another's key
        if agent == "codex" and key.startswith("sk-ant-"):
            raise SandcastleError("That is an Anthropic key. Run: sc login claude")
        if agent == "claude" and key.startswith(("sk-proj-", "sk-svcacct-")):
            raise SandcastleError("That is an OpenAI key. Run: sc login codex")
    is_subscription = agent == "claude" and key.startswith("sk-ant-oat")
    return "CLAUDE_CODE_OAUTH_TOKEN" if is_subscription else KEY_NAMES[agent][0], key
