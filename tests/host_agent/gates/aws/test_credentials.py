import asyncio
from datetime import UTC, datetime, timedelta

import pytest

from host_agent.api.aws import (
    CONFIG_FILE,
    CREDENTIALS_FILE,
    ConfigureAws,
    Credentials,
    LentProfile,
    Loan,
    WatchAwsNeeds,
)
from host_agent.api.base import BackgroundCall
from host_agent.gates.aws import credentials as loans_module
from host_agent.gates.aws.credentials import CredentialStore, NoCredentialsError
from host_agent.gates.aws.service import profile_files

PROFILES = [LentProfile(name="staging")]
FAILED = {"staging": Loan(failure="log in again.")}


def lasting(seconds, token="token"):
    expires = seconds and datetime.now(UTC) + timedelta(seconds=seconds)
    credentials = Credentials(account="1", key_id="id", secret_key="key", token=token, expires=expires)
    return {"staging": Loan(region="eu-west-1", credentials=credentials)}


@pytest.fixture
def loans(tmp_path):
    return CredentialStore(tmp_path / "aws.json", lambda: PROFILES)


class Laptop:
    def __init__(self):
        self.needs = asyncio.Queue()

    async def reply(self, need):
        await self.needs.put(need.profiles)

    async def receive(self):
        await asyncio.Future()


def test_credentials_outlast_a_crash_and_a_failed_renewal_unless_they_are_undated(loans, tmp_path):
    loans.update(lasting(3600))
    loans.update(FAILED)
    assert CredentialStore(tmp_path / "aws.json", lambda: PROFILES).usable("staging").token == "token"
    loans.update(lasting(None))
    loans.update(FAILED)
    assert loans.usable("staging") is None


def test_with_the_laptop_away_expiry_says_so(loans):
    loans.update(lasting(-1))
    with pytest.raises(NoCredentialsError, match="have expired, and the user's machine has not renewed"):
        asyncio.run(loans.wait_for("staging"))


def test_they_are_asked_for_ahead_of_expiry_with_no_request_waiting(loans, monkeypatch):
    monkeypatch.setattr(loans_module, "_MIN_REFRESH_INTERVAL", 0)

    async def lend():
        first, second = Laptop(), Laptop()
        loans.update(lasting(3600))
        watching = asyncio.create_task(loans.watch(WatchAwsNeeds(), first))
        assert await first.needs.get() == []
        loans.update(lasting(500))
        assert await first.needs.get() == ["staging"]
        assert loans.usable("staging")
        loans.update(lasting(3600, "newer"))
        newer = asyncio.create_task(loans.watch(WatchAwsNeeds(), second))
        assert (await watching).superseded and loans.refresher is second
        assert (await loans.wait_for("staging")).token == "newer"
        newer.cancel()

    asyncio.run(lend())


def test_renewals_do_not_keep_an_idle_sandbox_running():
    assert all(issubclass(call, BackgroundCall) for call in (WatchAwsNeeds, ConfigureAws))


def test_a_lone_profile_is_also_the_default():
    files = profile_files(PROFILES, lasting(60))
    assert files[CONFIG_FILE] == "[profile staging]\nregion = eu-west-1\n[default]\nregion = eu-west-1\n"
    assert files[CREDENTIALS_FILE].count(PROFILES[0].placeholder) == 2


def test_credentials_that_would_expire_on_the_way_are_renewed_first(loans):
    async def lend():
        loans.refresher = Laptop()
        loans.update(lasting(2))
        waiting = asyncio.create_task(loans.wait_for("staging"))
        await asyncio.sleep(0)
        loans.update(lasting(3600, "newer"))
        assert (await waiting).token == "newer"

    asyncio.run(lend())
