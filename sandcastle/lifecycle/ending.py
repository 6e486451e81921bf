from sandcastle import audit_copy, records
from sandcastle.agents.history import save_conversations
from sandcastle.errors import SandcastleError
from sandcastle.git.pulling import save_work
from sandcastle.hosts.base import Host
from sandcastle.hosts.selection import host_of
from sandcastle.lifecycle.launching import launch_offline
from sandcastle.lifecycle.reaching import wake
from sandcastle.records import Record
from sandcastle.reporter import Reporter


def _halt(host: Host, reporter: Reporter) -> None:
    host.ask_agent("down", reporter)
    if host.record.state == "running":
        records.update(host.record, state="stopped")
    audit_copy.catch_up(host)


def stop(record: Record, reporter: Reporter) -> None:
    with records.busy(record), reporter.step(f"Stopping {record.name}"):
        host = host_of(records.load(record.id))
        if host.is_on():
            _halt(host, reporter)
            host.release(reporter)
        elif host.record.state == "running":
            records.update(record, state="stopped")


def remove(record: Record, reporter: Reporter, *, force: bool) -> None:
    with records.busy(record):
        record = records.load(record.id)
        host = host_of(record)
        if record.state != "creating":
            try:
                with reporter.step("Saving its work"):
                    wake(host, reporter)
                    _halt(host, reporter)
                    control, _ = launch_offline(host, reporter)
                    save_conversations(record, control, reporter)
                    save_work(record, control, reporter)
            except SandcastleError as error:
                if not force:
                    raise SandcastleError(
                        f"{error}\nNothing was removed. --force discards its work."
                    ) from None
        with reporter.step(f"Removing {record.name}"):
            if host.is_on():
                host.ask_agent("destroy", reporter)
            host.leave(reporter)
            records.delete(record)
