"""What must hold, or be confirmed, before the caller gets a new sandbox."""

from dataclasses import dataclass

from host_agent.api.lease import Terms
from host_agent.policy.parser import parse_rule
from sandcastle.api.options import Choices, configured_terms
from sandcastle.base.errors import SandcastleError
from sandcastle.base.reporter import Reporter
from sandcastle.config.project import ProjectConfig, Template
from sandcastle.config.user import load_user_config
from sandcastle.hosts.registry import choose_placement
from sandcastle.mcp import limits
from sandcastle.mcp.call import Call
from sandcastle.policy.accepted import accepted_files, checked_files
from sandcastle.policy.narrowing import only_narrows
from sandcastle.state.repository import Repository

# A key that templates gain later counts as a grant until it is listed here.
_GRANTS_NOTHING = {"image", "packages", "secrets", "instance_type", "disk_gb", "dedicated", "rules", "lease"}


@dataclass(frozen=True)
class Plan:
    on: str
    users_terms: Terms


def accepted_config(repository: Repository | None) -> ProjectConfig:
    """Never the one on disk, which the caller may have written."""
    return accepted_files(repository).parse().config if repository else ProjectConfig()


def templates_of(repository: Repository | None) -> dict[str, Template]:
    return load_user_config().templates | accepted_config(repository).templates


def grants_of(template: Template, config: ProjectConfig, on: str) -> list[str]:
    """What it allows that a sandbox with no template may not."""
    grants = [f"the rule `{rule}`" for rule in template.rules if not parse_rule(rule).restricts]
    if limits.is_looser(configured_terms(template, config, on), configured_terms(Template(), config, on)):
        grants.append("more time or money")
    return grants + [f"its own `{key}`" for key in sorted(template.model_fields_set - _GRANTS_NOTHING)]


def usual_host() -> str:
    return choose_placement(None, Reporter()).on


def settle(call: Call, on: str | None, choices: Choices, *, instead: str) -> Plan:
    repository = call.project.found
    if repository and not only_narrows(accepted_files(repository), checked_files(repository)):
        raise SandcastleError(
            ".sc/ holds something that the user has not accepted, and no tool can accept it. "
            "Tell the user, who can read it and run: sc policy apply"
        )
    config, usual = accepted_config(repository), usual_host()
    template, on = choices.find(templates_of(repository)), on or usual
    terms = configured_terms(template, config, on)
    limits.check_within(terms, choices.ttl, choices.budget)
    reasons = []
    if on == "ec2":
        reasons.append(_price_of(template))
    elif on != usual:
        reasons.append(f"It would run on this machine, and not on {usual}.")
    if grants := grants_of(template, config, on):
        reasons.append(f"The template {choices.template} gives it {', '.join(grants)}.")
    if reasons:
        question = f"Start a sandbox for {call.project.folder.name}?"
        call.require_yes(" ".join([question, *reasons]), instead=instead)
    return Plan(on, terms)


def _price_of(template: Template) -> str:
    from sandcastle.hosts.ec2.account import Account
    from sandcastle.hosts.ec2.placement import draft

    machine = draft(Account.configured(), template.instance_type, template.disk_gb)
    return (
        f"It would run on EC2, where one {machine.instance_type} in {machine.region}, "
        f"account {machine.account}, costs about ${machine.hourly_price:.2f} an hour."
    )
