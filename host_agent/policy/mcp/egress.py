"""What a stdio MCP server's own sandbox may reach."""

from host_agent.api.mcp import Program, owner_of
from host_agent.api.settings import RuleLine, Secret, Settings
from host_agent.policy.aws.keys import placeholder_of
from host_agent.policy.decision import Decision, Request, place
from host_agent.policy.mcp.routes import remotes
from host_agent.policy.network import Policy


def server_settings(name: str, program: Program, parent: Settings) -> Settings:
    """No baseline, and the parent's settings for the gates.

    The remote servers are closed to it, since its calls would meet no tool policy.
    """
    rules = [RuleLine(text=rule, source=f"mcp_servers.{name}.rules") for rule in program.rules]
    rules += [
        RuleLine(text=f"deny ={place(remote.at.domain, 443)}", source=f"the MCP server {other}")
        for other, remote in remotes(parent.tools).items()
    ]
    return Settings(
        rules=rules,
        variables=program.variables,
        private_networks=parent.private_networks,
        agents=parent.agents,
        git=parent.git,
        token_routes=parent.token_routes,
    )


def server_secrets(name: str, secrets: list[Secret]) -> list[Secret]:
    return [
        secret.model_copy(update={"name": secret.name.removeprefix(f"{name}/")})
        for secret in secrets
        if owner_of(secret.name) == name
    ]


class ServerPolicy(Policy):
    """Its refusals do not suggest `sc allow`, which would widen the agent's sandbox and not this one."""

    def decide_connection(self, domain: str, port: int) -> Decision:
        return _reworded(super().decide_connection(domain, port))

    def decide(self, request: Request) -> Decision:
        if placeholder_of(request):  # the agent could pass on the placeholder of a profile that it was lent
            return Decision("deny", "no AWS profile is lent to an MCP server")
        return _reworded(super().decide(request))


def _reworded(decision: Decision) -> Decision:
    if not decision.missing_rule:
        return decision
    hint = f"the MCP server's own `rules` would need `{decision.missing_rule}`"
    return Decision("deny", f"{decision.reason}: {hint}")
