"""A remote MCP server's domain is closed but for its one URL, since any other might lead to its tools."""

from collections.abc import Mapping
from typing import override

from host_agent.api.mcp import STDIO_DOMAIN, McpServer, Remote
from host_agent.api.settings import Settings
from host_agent.policy.decision import Decision, Request
from host_agent.policy.gate_kind import GateKind
from host_agent.policy.model import routes

METHODS = ("POST", "GET", "DELETE")


def remotes(servers: Mapping[str, McpServer]) -> dict[str, Remote]:
    return {name: each.reached for name, each in servers.items() if isinstance(each.reached, Remote)}


def server_at(request: Request, servers: Mapping[str, McpServer]) -> str | None:
    for name, remote in remotes(servers).items():
        if (remote.at.domain, remote.at.port, remote.at.path) == (
            request.domain,
            request.port,
            request.target,
        ):
            return name
    return None


def judge_route(request: Request, settings: Settings) -> Decision | None:
    """None where the network rules decide."""
    if request.domain == STDIO_DOMAIN:
        return Decision("allow", "the gateway answers for stdio MCP servers itself")
    here = {name: r for name, r in remotes(settings.tools).items() if r.at.domain == request.domain}
    if not here:
        return None
    if name := server_at(request, settings.tools):
        if request.method in METHODS and not request.implied_methods:
            return None
        reason = f"the MCP server {name} takes only plain POST, GET and DELETE, and no WebSocket"
        return Decision("deny", reason)
    if routes.apis_at(request, settings.agents):  # one machine may serve the model too
        return routes.judge_route(request, settings.agents)
    name, remote = next(iter(here.items()))
    return Decision("deny", f"{request.domain} is the MCP server {name}, reached only at {remote.at.url}")


class McpKind(GateKind):
    """Checks each message to an MCP server, and answers for the stdio ones."""

    name = "mcp"
    factory = "host_agent.gates.mcp.gate:McpGate"

    @override
    def inspected_domains(self) -> dict[str, str]:
        servers = remotes(self.settings.tools)
        return {remote.at.domain: f"the policy of {name}" for name, remote in servers.items()}

    @override
    def preempt(self, request: Request) -> Decision | None:
        return judge_route(request, self.settings) if self.settings.tools else None
