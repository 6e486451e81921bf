"""What more than one table of the config can give."""

from typing import Annotated

from pydantic import AfterValidator, StringConstraints

type PackageName = Annotated[str, StringConstraints(pattern=r"^[a-z0-9][a-z0-9+.-]+(=[A-Za-z0-9+.:~-]+)?$")]
type ImageName = Annotated[str, StringConstraints(pattern=r"^[a-z0-9][A-Za-z0-9_.:/@-]*$")]
type VariableName = Annotated[str, StringConstraints(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")]


def _as_rules(lines: list[str]) -> list[str]:
    from host_agent.policy.parser import parse_rules  # every command loads the templates

    return [str(rule) for rule in parse_rules("\n".join(lines), "rule")]  # a RuleError is a ValueError


type Rules = Annotated[list[str], AfterValidator(_as_rules)]
