"""Gives running sandboxes their policy. A stopped one gets it when it starts."""

import contextlib
from collections.abc import Collection, Mapping
from concurrent.futures import ThreadPoolExecutor

from host_agent.api.base import Done
from host_agent.api.settings import Configure, Secret
from sandcastle.base.errors import SandcastleError
from sandcastle.base.reporter import Reporter
from sandcastle.client.control import Control
from sandcastle.connect import connection
from sandcastle.connect.aws_lending import lend_aws
from sandcastle.policy.accepted import accepted_project
from sandcastle.policy.build import configuration_for
from sandcastle.secrets.redaction import redact_configuration
from sandcastle.secrets.store import bindings_for
from sandcastle.state import history, lost_records, records
from sandcastle.state.records import Record, sandboxes_of
from sandcastle.state.repository import Repository

_AT_ONCE = 16


def present_configuration(record: Record, fetched: Mapping[str, Secret | None] | None = None) -> Configure:
    """A secret from a command or variable keeps the value that the sandbox has, unless it is in `fetched`."""
    record, fetched = records.load(record.id), fetched or {}
    secrets, kept = [], []
    for name, binding in bindings_for(record.repository).items():
        if binding.value is not None:
            secrets.append(binding.fetch())
        elif name not in fetched:
            kept.append(name)
        elif secret := fetched[name]:
            secrets.append(secret)
    configuration = configuration_for(record, accepted_project(record), secrets)
    return configuration.model_copy(update={"kept_secrets": kept})


def sync(record: Record, control: Control, fetch: Collection[str] = ()) -> None:
    """`fetch` names the secrets whose commands or variables are to be read again."""
    with records.busy(record, "policy"):  # so that an older policy never arrives after a newer one
        fetch = {*fetch, *records.load(record.id).secrets_pending}
        fetched: dict[str, Secret | None] = {}
        failure = None
        for name, binding in bindings_for(record.repository).items():
            try:
                if name in fetch:
                    fetched[name] = binding.fetch()
            except SandcastleError as error:  # the rest must still arrive, and the old value must still go
                fetched[name], failure = None, error
        control.call(redact_configuration(present_configuration(record, fetched), control), Done)
        records.update(record, policy_pending=False, secrets_pending=[])
    if failure:
        raise failure


def sync_if_running(record: Record, fetch: Collection[str], reporter: Reporter) -> bool:
    """After a failure its record says so, and each later command that reaches it tries again."""
    record.policy_pending = False  # or reaching it would send the policy a second time
    try:
        if control := connection.running(record):
            sync(record, control, fetch)
            lend_aws(record, reporter)
    except BaseException:
        with contextlib.suppress(OSError):
            pending = sorted({*fetch, *records.load(record.id).secrets_pending})
            records.update(record, policy_pending=True, secrets_pending=pending)
        raise
    return bool(control)


def sync_all(repository: Repository | None, reporter: Reporter, fetch: Collection[str] = ()) -> None:
    """Of one repository, or with None of all. Tries each, then raises to name those that were not updated."""
    candidates = sandboxes_of(repository) if repository else records.load_all()
    failures = [
        f"  {lost.name}: its record is missing or damaged. `sc gc` restores it."
        for lost in lost_records.find_lost()
        if lost.repository
        and (not repository or lost.repository == repository.git_folder)
        and not history.has_whole_log(lost.id)  # or it was stopped, and has not run since
    ]
    _sync_each(candidates, reporter, fetch, failures)


def retry_pending(repository: Repository, reporter: Reporter) -> None:
    """Raises if one of its sandboxes may still be running with an older policy."""
    _sync_each([record for record in sandboxes_of(repository) if record.policy_pending], reporter, (), [])


def _sync_each(
    candidates: list[Record], reporter: Reporter, fetch: Collection[str], failures: list[str]
) -> None:
    running = [record for record in candidates if record.state == "running"]
    told: list[str] = []
    with ThreadPoolExecutor(_AT_ONCE) as pool:  # a host that does not answer must not hold up the others
        attempts = [pool.submit(sync_if_running, record, fetch, reporter) for record in running]
        for record, attempt in zip(running, attempts, strict=True):
            try:
                if attempt.result():
                    told.append(record.name)
            except (SandcastleError, OSError) as error:
                failures.append(f"  {record.name}: {error}")
    if told:
        reporter.note(
            f"Updated the running {'sandboxes' if len(told) > 1 else 'sandbox'}: {', '.join(told)}."
        )
    if failures:
        heading = (
            "The change is saved, but these sandboxes could not be updated and may still use the old policy:"
        )
        raise SandcastleError("\n".join([heading, *failures, "`sc policy apply` tries again."]))
