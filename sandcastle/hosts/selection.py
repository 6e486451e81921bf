from sandcastle.config.user import load_user_config
from sandcastle.errors import SandcastleError
from sandcastle.hosts.base import Host
from sandcastle.hosts.local import LocalHost
from sandcastle.hosts.ssh import SshHost, parse_ssh_address
from sandcastle.records import Placement, Record
from sandcastle.reporter import Reporter


def choose_placement(on: str | None, reporter: Reporter) -> Placement:
    """Where a new sandbox goes, given `--on`."""
    on = on or load_user_config().host
    if not on:
        reporter.note("Running on this machine. --on ec2 or --on ssh://USER@HOST runs elsewhere.")
        on = "local"
    if on.startswith("ssh://"):
        parse_ssh_address(on)
    elif on != "local":
        raise SandcastleError(f"{on!r} is not a host. Use local, ec2 or ssh://USER@HOST.")
    return Placement(on=on)


def host_of(record: Record) -> Host:
    return LocalHost(record) if record.placement.on == "local" else SshHost(record)
