"""Builds a sandbox's configuration from the baseline, the project's rules, its own rules and its secrets."""

from host_agent.api import aws
from host_agent.api.settings import Configure, Secret, Settings
from host_agent.policy.rules import RuleError
from sandcastle.base.errors import SandcastleError
from sandcastle.config.project import Project
from sandcastle.config.user import load_user_config
from sandcastle.policy.aws_profiles import checked_profiles
from sandcastle.policy.mcp_servers import all_servers, checked_policy, server_rules
from sandcastle.policy.rules import model_rules, rule_lines
from sandcastle.policy.tunnel import tunnel_rules, tunnel_secrets
from sandcastle.secrets.store import bindings_for, secrets_for, variables_for
from sandcastle.state.records import Record


def configuration_for(record: Record, project: Project, secrets: list[Secret] | None = None) -> Configure:
    """The policy is validated here, so that a bad one is refused before anything is started."""
    imported = {name: variable.value for name, variable in variables_for(record.repository).items()}
    user = load_user_config()
    agents = user.agents.settings(web_search=user.web_search or project.config.web_search)
    servers = all_servers(user, project.servers)
    rules = rule_lines(project.rules, record.rules) + model_rules(agents, bindings_for(record.repository))
    lent = checked_profiles(user.aws, record)
    settings = Settings(
        aws=lent,
        rules=rules + tunnel_rules(record.tunnel) + server_rules(servers),
        tools=servers,
        tunnel=record.tunnel,
        agents=agents,
        private_networks=user.private_networks,
        token_routes=user.token_routes,
        variables=(aws.VARIABLES if lent else {}) | project.config.variables | imported,
        git=record.git.access(record.branch, project.config.git.read),
    )
    if secrets is None:
        secrets = secrets_for(record.repository, record.bundle.includes)
    secrets = [secret for secret in secrets if record.bundle.includes(secret.name)]
    secrets += tunnel_secrets(record.tunnel)
    try:
        checked_policy(settings, {secret.name: secret.domains for secret in secrets})
    except RuleError as error:
        raise SandcastleError(str(error)) from None
    return Configure(settings=settings, secrets=secrets)
