"""Every command comes through here, so each kind of host is imported only when it is used."""

from sandcastle.base.errors import SandcastleError
from sandcastle.base.reporter import Reporter
from sandcastle.client.host import Host
from sandcastle.hosts.local import LocalHost
from sandcastle.state.records import Placement, Record


def choose_placement(on: str | None, reporter: Reporter) -> Placement:
    """Where a new sandbox goes, given `--on`."""
    from sandcastle.config.user import load_user_config
    from sandcastle.hosts.ec2.offer import wants_ec2
    from sandcastle.hosts.ssh.host import parse_ssh_address

    on = on or load_user_config().host
    if not on and wants_ec2(reporter):
        on = "ec2"
    if not on:
        reporter.note("Running on this machine. --on ec2 or --on ssh://USER@HOST runs elsewhere.")
        on = "local"
    if on.startswith("ssh://"):
        parse_ssh_address(on)
    elif on not in ("local", "ec2"):
        raise SandcastleError(f"{on!r} is not a host. Use local, ec2 or ssh://USER@HOST.")
    return Placement(on=on)


def host_of(record: Record) -> Host:
    if record.placement.on == "local":
        return LocalHost(record)
    from sandcastle.hosts.ec2.host import Ec2Host
    from sandcastle.hosts.ssh.host import SshHost

    return (Ec2Host if record.placement.on == "ec2" else SshHost)(record)
