"""For the time between the end of a lease and the end of its sandbox."""

from host_agent.api.lease import LeaseReport, SetLimits
from sandcastle.client.control import Control
from sandcastle.hosts.local import LocalHost
from sandcastle.state.records import Record

_SAVER = 'trap "" HUP; trap "sleep 2; touch ~/output/last; exit" TERM; echo; exec >&-; sleep 1000 & wait'
SLOW_TO_STOP = f"mkdir -p ~/output; (setsid sh -c '{_SAVER}' 2>/dev/null </dev/null &) | read set_up"
"""Leaves a process that, told to end, takes two seconds and then writes `~/output/last`."""


def end_the_lease(laptop):
    """Of the only local sandbox."""
    [record] = map(Record.model_validate, laptop.records())
    Control(LocalHost(record), record.port, record.token).call(SetLimits(seconds_left=0.01), LeaseReport)
