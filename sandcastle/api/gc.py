"""What sandcastle made that no sandbox uses, and how each is removed."""

import fcntl
import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from sandcastle.api.runs import claims
from sandcastle.base.errors import SandcastleError
from sandcastle.base.paths import state_folder
from sandcastle.base.reporter import Reporter
from sandcastle.hosts.ec2.orphans import Orphan
from sandcastle.hosts.ec2.prices import disk_monthly
from sandcastle.state import lost_records, machines, records
from sandcastle.state.machines import Machine
from sandcastle.state.records import Record

LOST_SANDBOX = "lost sandbox"


@dataclass(frozen=True)
class Leftover:
    id: str
    kind: str
    repo: str
    region: str | None
    detail: str
    may_hold_work: bool
    remove: Callable[[], None]
    """For a lost sandbox, this restores its record."""

    def __str__(self) -> str:
        place = ", ".join(filter(None, [self.repo, self.region]))
        return f"{self.kind.capitalize()} {self.id} ({place}): {self.detail}"

    def as_json(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key != "remove"}


def is_abandoned(record: Record) -> bool:
    """Its first start did not finish, and none is at work on it."""
    with (state_folder("sandboxes") / f"{record.id}.lifecycle.lock").open("a") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return records.load(record.id).state == "creating"
        except (BlockingIOError, FileNotFoundError):
            return False


def _remove_unfinished(record: Record) -> None:
    from sandcastle.api import removal

    if is_abandoned(record):
        removal.remove(record, Reporter(), force=False)


def _remove_run(record: Record, reporter: Reporter) -> None:
    from sandcastle.api.runs import removal

    with claims.claimed(record.id):
        if claims.record_of(record.id):
            removal.remove(record, reporter)


def interrupted_sandboxes(reporter: Reporter) -> list[Leftover]:
    def leftover(record: Record, what: str, remove: Callable[[Record], None]) -> Leftover:
        return Leftover(
            id=record.name,
            kind="sandbox",
            repo=record.repo_name,
            region=None,
            detail=f"its {what} on {record.placement.on} was interrupted",
            may_hold_work=False,  # what a run has gets saved
            remove=functools.partial(remove, record),
        )

    starts = [each for each in records.load_all() if each.state == "creating" and is_abandoned(each)]
    runs = [each for each in claims.abandoned_runs() if each.state != "creating"]
    return [
        *(leftover(each, "start", _remove_unfinished) for each in starts),
        *(leftover(each, "run", lambda record: _remove_run(record, reporter)) for each in runs),
    ]


def lost_sandboxes(reporter: Reporter) -> list[Leftover]:
    return [
        Leftover(
            id=lost.name,
            kind=LOST_SANDBOX,
            repo=records.repo_name(lost.repository) if lost.repository else "repository unknown",
            region=None,
            detail="its record is missing or damaged"
            if lost.repository
            else "it has no record here, and may belong to a machine that uses this one over SSH",
            may_hold_work=True,
            remove=functools.partial(_restore, lost, reporter),
        )
        for lost in lost_records.find_lost()
    ]


def _restore(lost: lost_records.LostSandbox, reporter: Reporter) -> None:
    if lost.repository or reporter.confirm_in_person("Stop it, and take it over?"):
        lost_records.restore(lost, reporter)
    else:
        reporter.note("It was left alone. To take it over, run `sc gc` on a terminal.")


def _is_used(machine: Machine) -> bool:
    """A sandbox whose record is lost still counts, since its work can be saved."""
    return bool(machine.sandboxes) or any(r.placement.machine == machine.id for r in records.load_all())


def _terminate(machine: Machine) -> None:
    from sandcastle.hosts.ec2 import instances
    from sandcastle.hosts.ec2.account import Account

    with machines.editing(machine):
        if _is_used(machine):  # a sandbox has joined it since
            return
        machine.retired = True
    with machines.busy(machine):
        instances.terminate(Account.of(machine), machine)


def unused_hosts() -> list[Leftover]:
    return [
        Leftover(
            id=machine.instance or machine.id,
            kind="host",
            repo=machine.repo_name,
            region=machine.region,
            detail=f"it has no sandbox; its disk costs ~${disk_monthly(machine.disk_gb):.2f}/month",
            may_hold_work=False,
            remove=functools.partial(_terminate, machine),
        )
        for machine in machines.load_all()
        if not _is_used(machine)
    ]


def of_stray(stray: Orphan) -> Leftover:
    def remove() -> None:
        from sandcastle.hosts.ec2 import firewall, instances
        from sandcastle.hosts.ec2.account import Account

        account = Account(stray.profile, stray.region)
        if stray.state:
            instances.terminate_tagged(account, account.owner, stray.machine)
        elif instances.tagged(account, account.owner, stray.machine):  # another laptop was launching it
            raise SandcastleError(f"{stray.id} has a host now, so it was kept.")
        else:
            firewall.delete_groups(account, account.owner, stray.machine)

    what = f"a {stray.state} {stray.instance_type}, " if stray.state else ""
    return Leftover(
        id=stray.id,
        kind="host" if stray.state else "security group",
        repo=stray.repo,
        region=stray.region,
        detail=f"{what}made by {stray.launched_from}, with no record on this machine",
        may_hold_work=stray.state is not None,
        remove=remove,
    )
