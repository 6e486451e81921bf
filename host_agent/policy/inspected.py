"""The domains whose traffic the gateway must be able to read, whatever the rules say."""

from host_agent.api.settings import Settings
from host_agent.policy.model_api import model_domains
from host_agent.policy.tool_routes import remotes

_PUSH_GATE = "the push gate"
_MODEL_LIMITS = "the model API's limits"


def must_inspect(settings: Settings) -> dict[str, str]:
    """Each such domain, and what reads its traffic."""
    own = settings.git.own
    return {
        **dict.fromkeys([own.domain] if own else [], _PUSH_GATE),
        **dict.fromkeys(("github.com", "api.github.com", "ssh.github.com", "uploads.github.com"), _PUSH_GATE),
        **dict.fromkeys(model_domains(settings.agents), _MODEL_LIMITS),
        **{each.at.domain: f"the policy of {name}" for name, each in remotes(settings.tools).items()},
    }
