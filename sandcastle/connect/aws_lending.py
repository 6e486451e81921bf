"""Has the daemon start lending, so that it goes on after this command."""

from sandcastle.base.errors import SandcastleError
from sandcastle.base.reporter import Reporter
from sandcastle.client import daemon
from sandcastle.config.user import load_user_config
from sandcastle.hosts.registry import kind_of
from sandcastle.policy.aws_profiles import lent_profiles
from sandcastle.state.records import Record


def lend_aws(record: Record, reporter: Reporter) -> None:
    """Returns when the sandbox has its credentials. A login that has expired is noted, and stops nothing."""
    config = load_user_config().aws
    if not (profiles := lent_profiles(config, record)):
        return
    launcher = kind_of(record.placement.on).aws_profile()
    if any(profile.name == launcher for profile in profiles):
        reporter.note(
            f"The lent AWS profile {launcher} also launches your hosts. A role with fewer rights is safer."
        )
    try:
        daemon.lend_aws(record.id)
    except SandcastleError as error:
        reporter.note(str(error))
