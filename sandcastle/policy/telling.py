"""Gives running sandboxes their policy. A stopped one gets it when it starts."""

from collections.abc import Collection

from host_agent.api.base import Done
from sandcastle import records
from sandcastle.control import Control
from sandcastle.errors import SandcastleError
from sandcastle.git.repository import Repository
from sandcastle.lifecycle import reaching
from sandcastle.lookup import sandboxes_of
from sandcastle.policy.acceptance import accepted_project
from sandcastle.policy.assembly import configuration_for
from sandcastle.records import Record
from sandcastle.reporter import Reporter
from sandcastle.secrets.store import bindings_for


def tell(record: Record, control: Control, fetch: Collection[str] = ()) -> None:
    """A secret from a command or variable keeps the value that it has there, unless `fetch` names it."""
    with records.busy(record, "policy"):  # so that an older policy never arrives after a newer one
        record = records.load(record.id)
        secrets, kept, failure = [], [], None
        for binding in bindings_for(record.repository).values():
            if binding.value is None and binding.name not in fetch:
                kept.append(binding.name)
                continue
            try:
                secrets.append(binding.fetch())
            except SandcastleError as error:
                failure = error  # the rest must still arrive, and the old value must still go
        configuration = configuration_for(record, accepted_project(record), secrets)
        control.call(configuration.model_copy(update={"kept_secrets": kept}), Done)
    if failure:
        raise failure


def tell_all(repository: Repository | None, reporter: Reporter, fetch: Collection[str] = ()) -> None:
    """Of one repository, or with None of all. Tries each, then raises to name those that were not told."""
    told, failures = [], []
    for record in sandboxes_of(repository) if repository else records.load_all():
        try:
            if record.state == "running" and (control := reaching.running(record, reporter)):
                tell(record, control, fetch)
                told.append(record.name)
        except (SandcastleError, OSError) as error:
            failures.append(f"  {record.name}: {error}")
    if told:
        reporter.note(f"Told the running sandbox{'es' * (len(told) > 1)}: {', '.join(told)}.")
    if failures:
        heading = "The change is saved, but these sandboxes were not told, and may still run without it:"
        raise SandcastleError("\n".join([heading, *failures, "`sc policy apply` tries again."]))
