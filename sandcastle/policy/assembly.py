"""All that a sandbox is told: the baseline, the project's rules, its own, and its secrets."""

from host_agent.api.settings import Configure, RuleLine, Settings
from host_agent.api.shipped import SHIPPED
from host_agent.policy.network import Policy
from host_agent.policy.parser import parse_rules
from host_agent.policy.rules import RuleError
from sandcastle.config.project import Project, load_project
from sandcastle.config.user import load_user_config
from sandcastle.errors import SandcastleError
from sandcastle.records import Record
from sandcastle.reporter import Reporter
from sandcastle.secrets.store import secrets_for


def project_for(record: Record, reporter: Reporter) -> Project:
    """The `.sc/` folder that the sandbox should follow."""
    return load_project(record.working_tree)


def configuration_for(record: Record, project: Project) -> Configure:
    """Checked here, so that a bad policy is refused before anything is started."""
    baseline = parse_rules((SHIPPED / "allowlist.txt").read_text(), "")
    lines = [RuleLine(text=str(rule), source=rule.source) for rule in project.rules]
    lines += [RuleLine(text=text, source="this sandbox") for text in record.rules]
    lines += [RuleLine(text=str(rule), source="baseline") for rule in baseline]
    settings = Settings(
        rules=lines, private_networks=load_user_config().private_networks, variables=project.config.variables
    )
    secrets = secrets_for(record.repository)
    try:
        Policy(settings, {secret.name: secret.domains for secret in secrets})
    except RuleError as error:
        raise SandcastleError(str(error)) from None
    return Configure(settings=settings, secrets=secrets)
