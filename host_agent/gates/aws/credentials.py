"""The lent credentials, and when to ask the laptop for new ones."""

import asyncio
import contextlib
import time
from collections.abc import Callable
from pathlib import Path
from typing import Literal

from host_agent.api.aws import AwsNeed, Credentials, LentProfile, Loan, WatchAwsNeeds
from host_agent.api.base import Strict
from host_agent.control.server import Caller
from host_agent.util.files import write_atomically

_RENEW_BEFORE = 600
_RENEW_UNDATED = 300
_MIN_REFRESH_INTERVAL = 60
# The sandbox must not be able to run the laptop's credential process in a tight loop.
_MIN_INTERVAL_WHEN_WANTED = 3
_REFRESH_TIMEOUT = 25
_TIME_TO_SEND = 5
_POLL_SECONDS = 0.5


class NoCredentialsError(Exception):
    pass


class _Stored(Strict):
    format: Literal[1] = 1
    loans: dict[str, Loan] = {}


class CredentialStore:
    def __init__(self, file: Path, profiles: Callable[[], list[LentProfile]]) -> None:
        self.profiles = profiles
        self._file = file
        self.by_profile = dict(_Stored.model_validate_json(file.read_bytes()).loans) if file.exists() else {}
        self.refresher: Caller | None = None
        self._received: dict[str, float] = {}
        self._wanted: dict[str, asyncio.Event] = {}
        self._delivered = asyncio.Event()

    def update(self, loans: dict[str, Loan]) -> None:
        """Stores new credentials, and drops those of profiles that are no longer lent."""
        for name, loan in loans.items():
            old = self.usable(name)
            # One failed renewal, as on a bad network, does not end credentials that still have time.
            kept = old if old and old.expires else None
            region = loan.region or self.by_profile.get(name, loan).region
            self.by_profile[name] = Loan(
                region=region, credentials=loan.credentials or kept, failure=loan.failure
            )
            self._received[name] = time.time()
            if waiting := self._wanted.pop(name, None):
                waiting.set()
        lent = {profile.name for profile in self.profiles()}
        self.by_profile = {name: loan for name, loan in self.by_profile.items() if name in lent}
        if self.by_profile or self._file.exists():
            write_atomically(self._file, _Stored(loans=self.by_profile).model_dump_json())
        if loans:
            self._delivered.set()

    def account(self, name: str) -> str | None:
        credentials = self.by_profile.get(name, Loan()).credentials
        return credentials.account if credentials else None

    def usable(self, name: str, seconds: float = 0) -> Credentials | None:
        credentials = self.by_profile.get(name, Loan()).credentials
        until = time.time() + seconds
        expired = credentials and credentials.expires and credentials.expires.timestamp() <= until
        return None if expired else credentials

    async def wait_for(self, name: str) -> Credentials:
        """Asks the laptop if there are none, so that a retry works as soon as the user has logged in."""
        if not self.usable(name, _TIME_TO_SEND) and self.refresher:
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(
                    self._wanted.setdefault(name, asyncio.Event()).wait(), _REFRESH_TIMEOUT
                )
        if credentials := self.usable(name):
            return credentials
        if self.refresher and (failure := self.by_profile.get(name, Loan()).failure):
            raise NoCredentialsError(failure.rstrip("."))
        raise NoCredentialsError(
            f"the credentials of the AWS profile {name} have expired, and the user's machine has not renewed "
            "them. It must be awake and online; there, `sc status` resumes the renewals"
        )

    def _is_due(self, name: str, *, first: bool) -> bool:
        age, credentials = time.time() - self._received.get(name, 0), self.usable(name)
        if name not in self.by_profile or (name in self._wanted and age > _MIN_INTERVAL_WHEN_WANTED):
            return True
        if not credentials:
            return first  # after that, only when a request needs them
        if not credentials.expires:
            return age > _RENEW_UNDATED
        return age > _MIN_REFRESH_INTERVAL and credentials.expires.timestamp() - time.time() < _RENEW_BEFORE

    async def watch(self, call: WatchAwsNeeds, caller: Caller) -> AwsNeed:
        self.refresher, first = caller, True
        gone = asyncio.create_task(_disconnection(caller))
        try:
            while self.refresher is caller and not gone.done():
                due = [each.name for each in self.profiles() if self._is_due(each.name, first=first)]
                if due or first:
                    self._delivered.clear()
                    await caller.reply(AwsNeed(profiles=due))
                if due:
                    await self._delivered.wait()
                first = False
                await asyncio.wait([gone], timeout=_POLL_SECONDS)
        finally:
            gone.cancel()
            await asyncio.wait([gone])
            if self.refresher is caller:
                self.refresher = None
        return AwsNeed(superseded=True)


async def _disconnection(caller: Caller) -> None:
    with contextlib.suppress(ConnectionError):
        await caller.receive()
