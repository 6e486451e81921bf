"""Where each agent's program is in its pinned package."""

from host_agent.catalog.agents.registry import AGENTS

PROGRAMS = {agent.name: agent.program for agent in AGENTS}
