"""What the baseline gains from the way that the user's agents reach their models."""

from collections.abc import Container

from host_agent.api.agent_settings import CHATGPT_DOMAIN, CHATGPT_TOKEN, AgentSettings
from host_agent.api.settings import RuleLine
from host_agent.policy.decision import place


def model_rules(settings: AgentSettings, secret_names: Container[str]) -> list[RuleLine]:
    lines = [
        RuleLine(text=f"={place(at.domain, at.port)} {at.path}/*", source=f"agents.{agent}.endpoint")
        for agent, at in settings.endpoints.items()
    ]
    if CHATGPT_TOKEN in secret_names:
        lines.append(RuleLine(text=f"={CHATGPT_DOMAIN}", source="the ChatGPT login"))
    return lines
