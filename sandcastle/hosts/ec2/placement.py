"""Gives a new sandbox its machine: one of the same repository that has room, or else a new one."""

import secrets
from collections.abc import Callable
from pathlib import Path

from sandcastle.config.user import load_user_config
from sandcastle.hosts.ec2 import instances, link
from sandcastle.hosts.ec2.account import MACHINE_TAG, Account
from sandcastle.hosts.ec2.prices import hourly_price
from sandcastle.state import machines, records
from sandcastle.state.machines import Machine
from sandcastle.state.records import Record

_MUST_MATCH = {"repository", "account", "owner", "region", "instance_type", "disk_gb"}


def draft(account: Account, instance_type: str | None = None, disk_gb: int | None = None) -> Machine:
    """A machine as it would be launched now, for no repository yet."""
    return _priced(account, _unpriced(account, instance_type, disk_gb))


def _priced(account: Account, machine: Machine) -> Machine:
    machine.hourly_price = hourly_price(account, machine.instance_type, machine.disk_gb)
    return machine


def _unpriced(account: Account, instance_type: str | None, disk_gb: int | None) -> Machine:
    aws = load_user_config().aws
    return Machine(
        id=secrets.token_hex(6),
        repository=Path(),
        repo_name="",
        dedicated=False,
        profile=account.profile,
        account=account.id,
        owner=account.owner,
        region=account.region,
        instance_type=instance_type or aws.instance_type,
        disk_gb=disk_gb or aws.disk_gb,
        hourly_price=0,
    )


def best_fit(wanted: Machine, candidates: list[Machine], running: set[str], capacity: int) -> Machine:
    """Prefers a machine that is on or starting, and then the fullest, so that others can empty."""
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
    wanted = _unpriced(account, placement.instance_type, placement.disk_gb)
    wanted.repository, wanted.repo_name = record.repository, record.repo_name
    wanted.dedicated = placement.dedicated
    machine = _join_linked(record, wanted) or _join_any(record, _priced(account, wanted), account)
    records.update(record, placement=placement.model_copy(update={"machine": machine.id}))
    return machine


def _join_linked(record: Record, wanted: Machine) -> Machine | None:
    """A live link shows that a host runs, which spares asking AWS for its state and its price."""
    likely = _choose(record, wanted, lambda each: each.provisioned and bool(each.in_use_by), set())
    if not likely.provisioned or not link.is_live(likely):
        return None
    with machines.machines_lock():
        machine = _choose(record, wanted, lambda each: each.id == likely.id, set())
        return None if machine is wanted else _enter(record, machine)


def _join_any(record: Record, wanted: Machine, account: Account) -> Machine:
    # Noted before AWS is asked, so that one launched meanwhile is not mistaken for a terminated one.
    settled = {machine.id for machine in machines.load_all() if machine.provisioned}
    states = {
        instances.tags_of(instance).get(MACHINE_TAG, ""): instance["State"]["Name"]
        for instance in (instances.tagged(account, wanted.owner) if settled else [])
    }
    running = {machine_id for machine_id, state in states.items() if state in ("pending", "running")}
    with machines.machines_lock():
        machine = _choose(record, wanted, lambda each: each.id in states or each.id not in settled, running)
        return _enter(record, machine)


def _choose(
    record: Record, wanted: Machine, is_alive: Callable[[Machine], bool], running: set[str]
) -> Machine:
    known = machines.load_all()
    own = next((each for each in known if record.id in each.sandboxes), None)
    capacity = load_user_config().aws.sandboxes_per_host
    return own or best_fit(wanted, list(filter(is_alive, known)), running, capacity)


def _enter(record: Record, machine: Machine) -> Machine:
    if record.id not in machine.sandboxes:
        machine.sandboxes.append(record.id)
        machines.save(machine)
    return machine
