"""VS Code in the browser, behind the router."""

from host_agent.api.base import Done
from host_agent.api.editors import StartWebEditor, StopWebEditor
from sandcastle.base.reporter import Reporter
from sandcastle.config.user import load_user_config
from sandcastle.connect import connection
from sandcastle.editors.tunnel import follow
from sandcastle.ports.access import token_of
from sandcastle.ports.urls import url_of
from sandcastle.state.records import Record


def start(record: Record, reporter: Reporter) -> str:
    """Returns its link, which holds the token."""
    call = StartWebEditor(channel=load_user_config().mirrors.conda)
    follow(connection.connect(record, reporter), call, reporter)
    return f"{url_of(record, 'editor', reporter)}/?token={token_of(record)}"


def stop(record: Record, reporter: Reporter) -> None:
    if control := connection.running(record, reporter):
        control.call(StopWebEditor(), Done)
    reporter.note(f"The browser editor of {record.name} is stopped.")
