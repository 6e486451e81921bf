"""Checks a sandbox's promises from inside it, and lists what its agent can do."""

import contextlib
import dataclasses
from dataclasses import dataclass

from host_agent.api.mcp import Program
from host_agent.catalog.runtimes import runtime_kind
from sandcastle.base.reporter import Reporter
from sandcastle.config.user import load_user_config
from sandcastle.connect import connection, sync_policy
from sandcastle.policy.accepted import accepted_project
from sandcastle.policy.aws_profiles import lent_profiles
from sandcastle.policy.rules import policy_of
from sandcastle.secrets.store import bindings_for
from sandcastle.state.records import Record
from sandcastle.verify import checks
from sandcastle.verify.trial import Finding, Trial

__all__ = ["Finding", "Verification", "verify"]

_NEVER_ENFORCED = [
    "the sandbox shares the host's kernel",
    "an allowed domain can be sent data, even by a read-only request",
]


@dataclass(frozen=True)
class Verification:
    findings: list[Finding]
    rules: list[str]
    secrets: dict[str, list[str]]
    """Their domains, by name."""
    writable: list[str]
    not_enforced: list[str]
    server_rules: dict[str, list[str]]
    """What each stdio MCP server can reach."""


def _check(trial: Trial) -> list[Finding]:
    findings = [
        *checks.check_files(trial),
        *checks.check_routes(trial),
        *checks.check_gateway(trial),
        *checks.check_pushes(trial),
        *checks.check_record(trial),
    ]
    return [dataclasses.replace(finding, server=trial.server) for finding in findings]


def verify(record: Record, reporter: Reporter) -> Verification:
    control = connection.connect(record, reporter)
    with contextlib.closing(Trial(record, control)) as trial:
        findings = _check(trial)
        writable = checks.writable_folders(trial)
    servers = sync_policy.present_configuration(record).settings.tools
    programs = {name: each.reached for name, each in servers.items() if isinstance(each.reached, Program)}
    for name in programs:
        with contextlib.closing(Trial(record, control, name)) as trial:
            findings += _check(trial)
    project = accepted_project(record)
    policy = policy_of(
        record.repository, project.rules, record.rules, tunnel=record.tunnel, servers=project.servers
    )
    bindings = bindings_for(record.repository).values()
    lent = lent_profiles(load_user_config().aws, record)
    return Verification(
        findings,
        rules=list(dict.fromkeys(map(str, policy.rules))),
        secrets={
            binding.name: binding.domains for binding in bindings if record.bundle.includes(binding.name)
        }
        | {f"the AWS profile {each.name}": ["AWS's endpoints"] for each in lent},
        writable=writable,
        not_enforced=[*runtime_kind(record.runtime).not_enforced, *_NEVER_ENFORCED],
        server_rules={name: program.rules for name, program in programs.items()},
    )
