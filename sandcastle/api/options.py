"""Settles a new sandbox's lease and size from its flags, its template and both configs."""

from dataclasses import dataclass

from host_agent.api.lease import Terms
from sandcastle.base.errors import SandcastleError
from sandcastle.config.lease import LeaseConfig, parse_dollars, parse_duration
from sandcastle.config.project import Bundle, ProjectConfig, Template
from sandcastle.config.user import load_user_config
from sandcastle.secrets.store import bindings_for
from sandcastle.state.records import Record

_EC2_TTL = LeaseConfig.model_validate({"ttl": "12h"})
_TERMS = {"idle": "idle_seconds", "ttl": "ttl_seconds"}


def typed_limits(ttl: str | None, budget: float | str | None) -> tuple[float | None, float | None]:
    """In seconds and dollars. None where not given, and zero for `off`."""
    try:
        return None if ttl is None else parse_duration(ttl), None if budget is None else parse_dollars(budget)
    except ValueError as error:
        raise SandcastleError(str(error)) from None


@dataclass(frozen=True)
class Choices:
    template: str | None = None
    ttl: str | None = None
    budget: float | str | None = None
    dedicated: bool = False

    def apply_to(self, record: Record, project: ProjectConfig) -> None:
        """Before the record is first saved."""
        user, on_ec2 = load_user_config(), record.placement.on == "ec2"
        if self.dedicated and not on_ec2:
            raise SandcastleError("--dedicated is for EC2. Add --on ec2, or leave it out.")
        if on_ec2:
            if record.runtime not in ("docker", user.runtime):
                raise SandcastleError("EC2 hosts run Docker. Leave --runtime out.")
            record.runtime = "docker"
        template = self.find(user.templates | project.templates)
        if missing := set(template.secrets or ()) - bindings_for(record.repository).keys():
            raise SandcastleError(
                f"The template {self.template} needs a secret. Run: sc secret set {min(missing)}"
            )
        ttl, budget = typed_limits(self.ttl, self.budget)
        flags = LeaseConfig.model_construct(ttl=ttl, budget=budget)
        record.lease = configured_terms(template, project, record.placement.on, flags)
        record.rules = [*record.rules, *template.rules]
        record.template = self.template
        record.bundle = Bundle.model_validate(template.model_dump(include=set(Bundle.model_fields)))
        record.placement.dedicated = self.dedicated or template.dedicated
        record.placement.instance_type, record.placement.disk_gb = template.instance_type, template.disk_gb

    def find(self, templates: dict[str, Template]) -> Template:
        if self.template is None:
            return Template()
        if self.template not in templates:
            known = f"There are: {', '.join(sorted(templates))}." if templates else "None is defined."
            raise SandcastleError(
                f"There is no template named {self.template}. {known} "
                "A template is a [templates.NAME] table in .sc/config.toml or in your sandcastle config."
            )
        return templates[self.template]


def configured_terms(template: Template, project: ProjectConfig, on: str, *flags: LeaseConfig) -> Terms:
    defaults = [load_user_config().lease, *[_EC2_TTL] * (on == "ec2")]
    return terms_from([*flags, template.lease, project.lease, *defaults])


def terms_from(sources: list[LeaseConfig]) -> Terms:
    """The first source that sets a limit decides it."""
    given = {key: value for source in reversed(sources) for key, value in source if value is not None}
    terms = {_TERMS.get(key, key): value or None for key, value in given.items()}
    return Terms.model_validate(terms | {"model_price_is_set": "unknown_model_price" in given})
