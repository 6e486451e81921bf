"""Connects lent AWS profiles to a running sandbox: their gate, calls and config files."""

import functools
from collections.abc import Mapping, Sequence

from host_agent.api.aws import CONFIG_FILE, CREDENTIALS_FILE, ConfigureAws, LentProfile, Loan, WatchAwsNeeds
from host_agent.api.base import Done
from host_agent.control.server import Caller
from host_agent.gates.aws.credentials import CredentialStore
from host_agent.gateway.exchange import Exchange, Gate
from host_agent.gateway.running_sandbox import RunningSandbox
from host_agent.policy.aws.keys import placeholder_of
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


class AwsService:
    """Receives credentials from the laptop, and passes requests that need them to `AwsGate`."""

    def __init__(self, sandbox: RunningSandbox) -> None:
        self._sandbox = sandbox
        self._store = CredentialStore(sandbox.layout.aws_loans, lambda: sandbox.enforcer.settings.aws)
        sandbox.control.handle(ConfigureAws, self._configure)
        sandbox.control.handle(WatchAwsNeeds, self._store.watch)
        sandbox.on_configure.append(self._follow_settings)

    async def __call__(self, exchange: Exchange) -> Decision | None:
        return await self._gate(exchange) if placeholder_of(exchange.target) else None

    @functools.cached_property
    def _gate(self) -> Gate:
        from host_agent.gates.aws.gate import AwsGate  # botocore is slow to import

        return AwsGate(self._store, self._sandbox.enforcer.audit)

    def needs_refresher(self) -> bool:
        """Whether a profile is lent, and no laptop is connected to refresh its credentials."""
        return bool(self._store.profiles() and not self._store.refresher)

    async def _configure(self, call: ConfigureAws, caller: Caller) -> Done:
        self._update(call.loans)
        return Done()

    async def _follow_settings(self) -> None:
        self._update({})

    def _update(self, lent: dict[str, Loan]) -> None:
        self._store.update(lent)
        public = self._sandbox.layout.public
        for name, content in profile_files(self._store.profiles(), self._store.by_profile).items():
            if content or (public / name).exists():
                write_atomically(public / name, content, 0o644)
