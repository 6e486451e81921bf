"""Offers EC2, once, to a user who has AWS set up and has named no host."""

import os
from pathlib import Path

from sandcastle.base import storage
from sandcastle.base.errors import SandcastleError
from sandcastle.base.paths import state_folder, user_config_file
from sandcastle.base.reporter import Reporter

_SIGNS = ("AWS_ACCESS_KEY_ID", "AWS_PROFILE", "AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE")


class _Answer(storage.Stored):
    wants_ec2: bool


def aws_is_set_up() -> bool:
    """A cheap look, which reads no credential."""
    files = (Path.home() / ".aws" / name for name in ("config", "credentials"))
    return any(os.environ.get(name) for name in _SIGNS) or any(file.exists() for file in files)


def wants_ec2(reporter: Reporter) -> bool:
    file = state_folder() / "default-host.json"
    if earlier := storage.load_cache(_Answer, file):
        return earlier.wants_ec2
    if not reporter.attended or not aws_is_set_up():
        return False
    from sandcastle.hosts.ec2.account import HASTY, Account
    from sandcastle.hosts.ec2.placement import draft

    try:
        machine = draft(Account.configured(HASTY))
    except SandcastleError:
        return False
    answer = reporter.confirm_in_person(
        f"Run sandboxes on EC2? One {machine.instance_type} in {machine.region}, account {machine.account}, "
        f"costs about ${machine.hourly_price:.2f} an hour, and stops itself when idle."
    )
    storage.save(_Answer(wants_ec2=answer), file)
    reporter.note(f"You will not be asked again. To change it, set `host` in {user_config_file()}")
    return answer
