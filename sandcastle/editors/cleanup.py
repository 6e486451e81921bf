from sandcastle.base.reporter import Reporter
from sandcastle.editors import ssh
from sandcastle.editors.tunnel import unregister
from sandcastle.state.records import Record


def forget_editors(record: Record, reporter: Reporter) -> None:
    """What a sandbox that is being removed would leave behind on the laptop and at the tunnel service."""
    ssh.remove_entry(record)
    if record.tunnel:
        unregister(record.tunnel, reporter)
