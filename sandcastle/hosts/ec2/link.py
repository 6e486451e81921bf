"""Brings the SSH link to a machine back after sleep, or after either end's address has changed."""

import contextlib
import time

from sandcastle.base.errors import SandcastleError
from sandcastle.client import daemon
from sandcastle.client.daemon import SshTarget
from sandcastle.state import machines
from sandcastle.state.machines import Machine

_LOGIN_USER = "admin"
# One command asks several times whether a host is on. Waking it changes its address, and so the key.
_OFF_SECONDS = 5
_off_until: dict[tuple[str, str | None], float] = {}


def target_of(machine: Machine, host_key: str | None = None) -> SshTarget:
    assert machine.address
    return SshTarget(
        host=machine.address,
        user=_LOGIN_USER,
        host_key=host_key or machine.host_key,
        key_file=machine.key_file,
    )


def is_live(machine: Machine) -> bool:
    """Whether the daemon holds a link to it that answers."""
    with contextlib.suppress(SandcastleError):
        daemon.link(target_of(machine), connect=False)
        return True
    return False


def find(machine: Machine) -> bool:
    """Updates the machine's address, and opens its firewall to the laptop. False if it is not running.

    AWS is asked before SSH is tried, because a stopped host's old address would only time out.
    """
    from sandcastle.hosts.ec2 import firewall, instances
    from sandcastle.hosts.ec2.account import SHORT_TIMEOUTS, Account

    if time.monotonic() < _off_until.get((machine.id, machine.address), 0):
        return False
    try:
        account = Account.of(machine, SHORT_TIMEOUTS)
        instance = instances.look_up(account, machine)
        if not instance or instance["State"]["Name"] != "running" or "PublicIpAddress" not in instance:
            _off_until[machine.id, machine.address] = time.monotonic() + _OFF_SECONDS
            return False
        machines.update(machine, address=instance["PublicIpAddress"])
        firewall.allow_ssh_only_from(account, machine, firewall.laptop_networks())
    except SandcastleError:
        # An expired login need not keep the user from a host that is where it was.
        with contextlib.suppress(SandcastleError):
            daemon.link(target_of(machine))
            return True
        raise
    return True
