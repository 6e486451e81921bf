"""Looks up, wakes, stops and terminates instances. Only one with our tags is ever touched."""

import time
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from sandcastle.hosts.ec2 import firewall, launch
from sandcastle.hosts.ec2.account import (
    MACHINE_TAG,
    OWNER_TAG,
    VISIBLE_WITHIN_SECONDS,
    Account,
    attempts,
    owned_by,
)
from sandcastle.hosts.ec2.errors import AwsError
from sandcastle.state import machines
from sandcastle.state.machines import Machine

if TYPE_CHECKING:
    from mypy_boto3_ec2.type_defs import InstanceTypeDef, SecurityGroupTypeDef

_GONE = ("shutting-down", "terminated")
_CHANGE_SECONDS = 600
_STALE_SECONDS = 15
"""For this long, AWS may still show a started instance as stopped."""


def tags_of(resource: "InstanceTypeDef | SecurityGroupTypeDef") -> dict[str, str]:
    return {tag["Key"]: tag["Value"] for tag in resource.get("Tags", [])}


def is_gone(instance: "InstanceTypeDef | None") -> bool:
    return instance is None or instance["State"]["Name"] in _GONE


def tagged(account: Account, owner: str, machine_id: str | None = None) -> list["InstanceTypeDef"]:
    """The owner's instances that have not been terminated."""
    with account.translating_errors():
        pages = account.ec2.get_paginator("describe_instances").paginate(Filters=owned_by(owner, machine_id))
        found = [each for page in pages for batch in page["Reservations"] for each in batch["Instances"]]
    return [instance for instance in found if not is_gone(instance)]


def _may_be_invisible(machine: Machine) -> bool:
    if machine.address or not machine.requested_at:
        return False
    return (datetime.now(UTC) - machine.requested_at).total_seconds() < VISIBLE_WITHIN_SECONDS


def look_up(account: Account, machine: Machine) -> "InstanceTypeDef | None":
    """The machine's instance, or None if its account and region no longer know it."""
    instance = _describe(account, machine)
    if machine.gone != is_gone(instance):
        machines.update(machine, gone=is_gone(instance))
    return instance


def _describe(account: Account, machine: Machine) -> "InstanceTypeDef | None":
    assert machine.instance
    for _ in attempts(VISIBLE_WITHIN_SECONDS):
        try:
            with account.translating_errors():
                batches = account.ec2.describe_instances(InstanceIds=[machine.instance])["Reservations"]
        except AwsError as error:
            if error.code != "InvalidInstanceID.NotFound":
                raise
            batches = []
        if batches:
            return _if_ours(batches[0]["Instances"][0], machine)
        account.require_same_as(machine)
        if not _may_be_invisible(machine):
            break
    return None


def _if_ours(instance: "InstanceTypeDef", machine: Machine) -> "InstanceTypeDef":
    tags = tags_of(instance)
    if not is_gone(instance) and (tags.get(MACHINE_TAG), tags.get(OWNER_TAG)) != (machine.id, machine.owner):
        raise AwsError(
            f"{instance['InstanceId']} lacks the tags that sandcastle gave it, so it is left alone. If it "
            f"is yours, tag it {MACHINE_TAG}={machine.id} and {OWNER_TAG}={machine.owner}, or terminate it."
        )
    return instance


def running_address(account: Account, machine: Machine) -> str:
    """Starts the instance if needed, and waits. It is never replaced: its disk holds the user's work."""
    starts, next_start = 0, 0.0
    for _ in attempts(_CHANGE_SECONDS):
        instance = look_up(account, machine)
        if not instance or is_gone(instance):
            why = instance.get("StateReason", {}).get("Message") if instance else None
            ending = (
                "Its files are gone. `sc rm --force` forgets its sandboxes."
                if machine.provisioned
                else "Check the account's EBS quota, and that you may use its default EBS encryption key."
            )
            raise AwsError(
                f"The host {machine.instance} was terminated{f' ({why})' if why else ''}. {ending}"
            )
        if instance["State"]["Name"] == "running" and "PublicIpAddress" in instance:
            return instance["PublicIpAddress"]
        if instance["State"]["Name"] == "stopped" and time.monotonic() > next_start:
            next_start = time.monotonic() + _STALE_SECONDS
            starts += 1
            if starts > 3:
                why = instance.get("StateReason", {}).get("Message")
                raise AwsError(f"The host {machine.instance} stops again as soon as it is started: {why}")
            with account.translating_errors():
                account.ec2.start_instances(InstanceIds=[instance["InstanceId"]])
    raise AwsError(f"The host {machine.instance} did not start with a public address in ten minutes.")


def stop(account: Account, machine: Machine) -> None:
    instance = look_up(account, machine)
    if instance and instance["State"]["Name"] == "running":
        with account.translating_errors():
            account.ec2.stop_instances(InstanceIds=[instance["InstanceId"]])


def terminate_tagged(account: Account, owner: str, machine_id: str, known: str | None = None) -> None:
    """Also deletes its disk and group. `known` is an instance that a tag search may not show yet."""
    ids = {instance["InstanceId"] for instance in tagged(account, owner, machine_id)}
    if known:
        ids.add(known)
    if ids:
        with account.translating_errors():
            account.ec2.terminate_instances(InstanceIds=sorted(ids))
    firewall.delete_groups(account, owner, machine_id)


def terminate(account: Account, machine: Machine) -> None:
    if not machine.has_made_things:
        machines.delete(machine)
        return
    account.require_same_as(machine)
    if machine.request and _may_be_invisible(machine) and not tagged(account, machine.owner, machine.id):
        try:
            launch.send_request(account, machine)  # the only way to learn what it made
        except AwsError:
            if machine.request:
                raise
    alive = machine.instance and not is_gone(look_up(account, machine))
    terminate_tagged(account, machine.owner, machine.id, machine.instance if alive else None)
    machines.delete(machine)
