"""Refreshes one sandbox's lent AWS credentials, for as long as it runs."""

import contextlib
import subprocess
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from host_agent.api.aws import AwsNeed, ConfigureAws, Loan, WatchAwsNeeds
from host_agent.api.base import Done, Strict
from sandcastle.base.errors import SandcastleError
from sandcastle.base.processes import python_module
from sandcastle.base.reporter import Reporter
from sandcastle.client.control import Control
from sandcastle.config.user import load_user_config
from sandcastle.hosts.registry import host_of
from sandcastle.policy.aws_profiles import lent_profiles
from sandcastle.state import records
from sandcastle.state.records import Record

_FETCH_SECONDS = 90
_LONGEST_PAUSE = 60


class Fetched(Strict):
    loan: Loan
    detail: str = ""


def keep_lending(sandbox_id: str, environment: dict[str, str], report: Callable[[str | None], None]) -> None:
    """`report` is called once, after the first refresh, with any failure."""
    reported, pause = False, 1
    while True:
        try:
            for failures in _refreshes(records.load(sandbox_id), environment):
                pause = 1
                if not reported:
                    reported = True
                    report("\n".join(failures) or None)
            return
        except FileNotFoundError:  # it has been removed
            return
        except SandcastleError as error:
            if not reported:
                reported = True
                report(f"AWS profiles could not be lent: {error}")
        time.sleep(pause)
        pause = min(2 * pause, _LONGEST_PAUSE)
        if _has_stopped(sandbox_id):
            return


def _refreshes(record: Record, environment: dict[str, str]) -> Iterator[list[str]]:
    """Yields the failures of each refresh, until a newer `sc` takes over."""
    assert record.port
    control = Control(host_of(record), record.port, record.token)
    for need in control.stream(WatchAwsNeeds(), AwsNeed):
        if need.superseded:
            return
        # The host asks, but only the user's config grants.
        lent = {profile.name for profile in lent_profiles(load_user_config().aws, record)}
        with ThreadPoolExecutor() as pool:
            attempts = {name: pool.submit(_fetch, name, environment) for name in lent & {*need.profiles}}
        fetched = {name: attempt.result() for name, attempt in attempts.items()}
        loans = {name: Loan(failure=f"the AWS profile {name} is no longer lent") for name in need.profiles}
        if loans:
            control.call(
                ConfigureAws(loans=loans | {name: each.loan for name, each in fetched.items()}), Done
            )
        yield [
            f"{failure[0].upper()}{failure[1:]}\n{each.detail}".strip()
            for each in fetched.values()
            if (failure := each.loan.failure)
        ]


def _fetch(profile: str, environment: dict[str, str]) -> Fetched:
    command, ours = python_module("sandcastle.daemon.aws_credentials")
    try:
        output = subprocess.check_output(
            [*command, profile],
            stdin=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env=environment | {"PYTHONPATH": ours["PYTHONPATH"]},
            cwd=Path.home(),
            timeout=_FETCH_SECONDS,
        )
    except subprocess.SubprocessError:
        check = f"try `aws sts get-caller-identity --profile {profile}`"
        return Fetched(
            loan=Loan(failure=f"the AWS profile {profile} gave no answer. On the user's machine, {check}.")
        )
    return Fetched.model_validate_json(output)


def _has_stopped(sandbox_id: str) -> bool:
    """False while that cannot be known, as when this machine is offline."""
    try:
        record = records.load(sandbox_id)
    except FileNotFoundError:
        return True
    with contextlib.suppress(SandcastleError):
        host = host_of(record)
        if record.state != "running" or not host.is_on():
            return True
        found = host.ask_host_agent("state", Reporter())
        return not found.port or found.offline
    return False
