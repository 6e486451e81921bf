"""Connects lent AWS profiles to a running sandbox: their gate, calls and config files."""

import functools
from collections.abc import Mapping, Sequence

from host_agent.api.aws import CONFIG_FILE, CREDENTIALS_FILE, ConfigureAws, LentProfile, Loan, WatchAwsNeeds
from host_agent.api.base import Done
from host_agent.control.server import Caller
from host_agent.gates.aws.credentials import Loans
from host_agent.gateway.exchange import Exchange, Gate
from host_agent.gateway.running_sandbox import RunningSandbox
from host_agent.policy.decision import Decision
from host_agent.util.files import write_atomically

_NO_SECRET = "sandcastlePlaceholderThatSignsNothing000"


def profile_files(profiles: Sequence[LentProfile], loans: Mapping[str, Loan]) -> dict[str, str]:
    named = {profile.name: profile for profile in profiles}
    if len(profiles) == 1:
        named["default"] = profiles[0]
    config, credentials = "", ""
    for name, profile in named.items():
        region = loans.get(profile.name, Loan()).region
        config += "[default]\n" if name == "default" else f"[profile {name}]\n"
        config += f"region = {region}\n" if region else ""
        credentials += (
            f"[{name}]\naws_access_key_id = {profile.placeholder}\naws_secret_access_key = {_NO_SECRET}\n"
        )
    return {CONFIG_FILE: config, CREDENTIALS_FILE: credentials}


def attach_aws(sandbox: RunningSandbox) -> Loans:
    loans = Loans(sandbox.layout.aws_loans, lambda: sandbox.enforcer.settings.aws)

    def take(lent: dict[str, Loan]) -> None:
        loans.take(lent)
        for name, content in profile_files(loans.profiles(), loans.by_profile).items():
            if content or (sandbox.layout.public / name).exists():
                write_atomically(sandbox.layout.public / name, content, 0o644)

    async def lend(call: ConfigureAws, caller: Caller) -> Done:
        take(call.loans)
        return Done()

    async def follow_settings() -> None:
        take({})

    @functools.cache
    def aws_gate() -> Gate:
        from host_agent.gates.aws.gate import AwsGate  # botocore is slow to import

        return AwsGate(loans, sandbox.enforcer.audit)

    async def gate(exchange: Exchange) -> Decision | None:
        return await aws_gate()(exchange) if exchange.target.aws_key else None

    sandbox.control.handle(ConfigureAws, lend)
    sandbox.control.handle(WatchAwsNeeds, loans.watch)
    sandbox.on_configure.append(follow_settings)
    sandbox.enforcer.gates.add("aws", gate)
    return loans
