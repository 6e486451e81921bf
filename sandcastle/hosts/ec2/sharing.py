"""Gives a new sandbox its machine: one of the same repository that has room, or else a new one."""

import secrets
from pathlib import Path

from sandcastle import records
from sandcastle.config.user import load_user_config
from sandcastle.hosts.ec2 import instances, machines
from sandcastle.hosts.ec2.account import MACHINE_TAG, Account
from sandcastle.hosts.ec2.machines import Machine
from sandcastle.hosts.ec2.prices import hourly_price
from sandcastle.records import Record

_MUST_MATCH = {"repository", "account", "owner", "region", "instance_type", "disk_gb"}


def draft(account: Account, instance_type: str | None = None, disk_gb: int | None = None) -> Machine:
    """A machine as it would be launched now, for no repository yet."""
    aws = load_user_config().aws
    instance_type, disk_gb = instance_type or aws.instance_type, disk_gb or aws.disk_gb
    return Machine(
        id=secrets.token_hex(6),
        repository=Path(),
        repo_name="",
        dedicated=False,
        profile=account.profile,
        account=account.id,
        owner=account.owner,
        region=account.region,
        instance_type=instance_type,
        disk_gb=disk_gb,
        hourly_price=hourly_price(account, instance_type, disk_gb),
    )


def best_fit(wanted: Machine, candidates: list[Machine], running: set[str], capacity: int) -> Machine:
    """One that is on, or about to be, before one that is stopped. Then the fullest, so that others empty."""
    fitting = [
        machine
        for machine in candidates
        if not (wanted.dedicated or machine.dedicated or machine.retired)
        and machine.model_dump(include=_MUST_MATCH) == wanted.model_dump(include=_MUST_MATCH)
        and len(machine.sandboxes) < capacity
    ]
    return max(
        fitting,
        key=lambda machine: (machine.id in running or not machine.provisioned, len(machine.sandboxes)),
        default=wanted,
    )


def assign(record: Record) -> Machine:
    account, placement = Account.configured(), record.placement
    wanted = draft(account, placement.instance_type, placement.disk_gb)
    wanted.repository, wanted.repo_name = record.repository, record.repo_name
    wanted.dedicated = placement.dedicated
    # Noted before AWS is asked, so that one launched meanwhile is not taken for vanished.
    settled = {machine.id for machine in machines.load_all() if machine.provisioned}
    states = {
        instances.tags_of(instance).get(MACHINE_TAG, ""): instance["State"]["Name"]
        for instance in (instances.tagged(account, wanted.owner) if settled else [])
    }
    with machines.changing():
        known = machines.load_all()
        machine = next((each for each in known if record.id in each.sandboxes), None)
        if not machine:
            alive = [each for each in known if each.id in states or each.id not in settled]
            running = {machine_id for machine_id, state in states.items() if state in ("pending", "running")}
            machine = best_fit(wanted, alive, running, load_user_config().aws.sandboxes_per_host)
            machine.sandboxes.append(record.id)
            machines.save(machine)
    records.update(record, placement=placement.model_copy(update={"machine": machine.id}))
    return machine
