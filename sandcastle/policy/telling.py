"""Gives running sandboxes their policy. A stopped one gets it when it starts."""

from collections.abc import Collection, Mapping
from concurrent.futures import ThreadPoolExecutor

from host_agent.api.base import Done
from host_agent.api.settings import Configure, Secret
from sandcastle import records
from sandcastle.aws.lending import lend_aws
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


def tell(record: Record, control: Control, fetch: Collection[str] = ()) -> None:
    """`fetch` names the secrets whose commands or variables are to be read again."""
    with records.busy(record, "policy"):  # so that an older policy never arrives after a newer one
        fetched: dict[str, Secret | None] = {}
        failure = None
        for name, binding in bindings_for(record.repository).items():
            try:
                if name in fetch:
                    fetched[name] = binding.fetch()
            except SandcastleError as error:  # the rest must still arrive, and the old value must still go
                fetched[name], failure = None, error
        control.call(present_configuration(record, fetched), Done)
    if failure:
        raise failure


def tell_all(repository: Repository | None, reporter: Reporter, fetch: Collection[str] = ()) -> None:
    """Of one repository, or with None of all. Tries each, then raises to name those that were not told."""

    def tell_if_running(record: Record) -> bool:
        if control := reaching.running(record):
            tell(record, control, fetch)
            lend_aws(record, reporter)
        return bool(control)

    candidates = [
        r for r in (sandboxes_of(repository) if repository else records.load_all()) if r.state == "running"
    ]
    told: list[str] = []
    failures = []
    with ThreadPoolExecutor(_AT_ONCE) as pool:  # a host that does not answer must not hold up the others
        for record, attempt in [(record, pool.submit(tell_if_running, record)) for record in candidates]:
            try:
                told += [record.name] * attempt.result()
            except (SandcastleError, OSError) as error:
                failures.append(f"  {record.name}: {error}")
    if told:
        reporter.note(f"Told the running sandbox{'es' * (len(told) > 1)}: {', '.join(told)}.")
    if failures:
        heading = "The change is saved, but these sandboxes were not told, and may still run without it:"
        raise SandcastleError("\n".join([heading, *failures, "`sc policy apply` tries again."]))
