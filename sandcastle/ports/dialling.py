"""Connects to a server in a sandbox, wherever the sandbox now is, or says why it cannot."""

import contextlib
import time

from host_agent.api.ports import Connected, Destination, GetConnection
from sandcastle import records
from sandcastle.channel import Channel
from sandcastle.control import Control
from sandcastle.errors import SandcastleError, UnreachableError
from sandcastle.hosts.selection import host_of
from sandcastle.lifecycle import reaching
from sandcastle.records import Record

# An open tab retries without end, and each search for a host that has stopped itself may be a call to AWS.
_QUIET_SECONDS = 5
_failures: dict[tuple[str, int], tuple[float, str]] = {}


class NotListeningError(SandcastleError):
    pass


def dial(sandbox_id: str, to: Destination) -> Channel:
    record = records.load(sandbox_id)
    channel = _call(record, GetConnection(to=to))
    with contextlib.ExitStack() as on_failure:
        on_failure.callback(channel.close)
        if not Connected.model_validate_json(channel.receive()[1]).listening:
            raise NotListeningError(
                f"The editor of {record.name} is not running. Run: sc code --web -s {record.name}"
                if to == "editor"
                else f"Nothing is listening on port {to} in {record.name}."
            )
        on_failure.pop_all()
    return channel


def _call(record: Record, call: GetConnection) -> Channel:
    """A page makes many connections, so the host is searched only when its last known port fails."""
    if record.state != "running" or not record.port:
        raise SandcastleError(f"{record.name} is stopped. Run: sc start {record.name}")
    run = (record.id, record.port)
    if (failure := _failures.get(run)) and time.monotonic() < failure[0]:
        raise SandcastleError(failure[1])
    try:
        with contextlib.suppress(UnreachableError):
            return Control(host_of(record), record.port, record.token).open(call)
        return reaching.connect(record).open(call)
    except SandcastleError as error:
        _failures[run] = (time.monotonic() + _QUIET_SECONDS, str(error))
        raise
