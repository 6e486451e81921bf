"""Has the daemon start lending, so that it goes on after this command."""

import os

from sandcastle.base.errors import SandcastleError
from sandcastle.base.reporter import Reporter
from sandcastle.config.user import load_user_config
from sandcastle.policy.aws_profiles import lent_profiles
from sandcastle.state.records import Record


def lend_aws(record: Record, reporter: Reporter) -> None:
    """Returns when the sandbox has its credentials. A login that has expired is noted, and stops nothing."""
    config = load_user_config().aws
    if not (profiles := lent_profiles(config, record)):
        return
    from sandcastle.client import daemon

    launcher = config.profile or os.environ.get("AWS_PROFILE") or "default"
    if record.placement.on == "ec2" and any(profile.name == launcher for profile in profiles):
        reporter.note(
            f"The lent AWS profile {launcher} also launches your hosts. A role with fewer rights is safer."
        )
    try:
        daemon.lend_aws(record.id)
    except SandcastleError as error:
        reporter.note(str(error))
