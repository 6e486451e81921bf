"""VS Code in the browser, behind the router."""

from host_agent.api.base import Done
from host_agent.api.editors import StartWebEditor, StopWebEditor
from sandcastle.config.user import load_user_config
from sandcastle.editors.progress import follow
from sandcastle.lifecycle import reaching
from sandcastle.ports.editor_token import token_of
from sandcastle.ports.urls import url_of
from sandcastle.records import Record
from sandcastle.reporter import Reporter


def start(record: Record, reporter: Reporter) -> str:
    """Returns its link, which holds the token."""
    call = StartWebEditor(channel=load_user_config().mirrors.conda)
    follow(reaching.connect(record, reporter), call, reporter)
    return f"{url_of(record, 'editor', reporter)}/?token={token_of(record)}"


def stop(record: Record, reporter: Reporter) -> None:
    if control := reaching.running(record, reporter):
        control.call(StopWebEditor(), Done)
    reporter.note(f"The browser editor of {record.name} is stopped.")
