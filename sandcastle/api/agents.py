"""The coding agents that a sandbox can run. `sc --help` loads this, so it must not import pydantic."""

from host_agent.catalog.agents.registry import AGENTS, DEFAULT_AGENT, AgentName

__all__ = ["DEFAULT_AGENT", "AgentName", "agent_titles"]


def agent_titles() -> dict[AgentName, str]:
    """Each agent's title by its name, in order."""
    return {agent.name: agent.title for agent in AGENTS}
