from pydantic import BaseModel, Field

from sandcastle.errors import SandcastleError
from sandcastle.mcp_server.call import Call
from sandcastle.mcp_server.tools.base import Name, Result, Tool
from sandcastle.runs.sessions import Session, find_session, list_sessions, open_session


class PastRun(BaseModel, defer_build=True):
    started: str
    command: list[str]
    exit_code: int | None


class Opened(Result):
    session: str
    runs: list[PastRun] = Field(description="Newest first.")
    file_count: int = Field(description="The files are in `links`.")


def _opened(session: Session, call: Call) -> Opened:
    runs = [run.model_dump(mode="json", include=set(PastRun.model_fields)) for run in session.runs()[::-1]]
    call.outputs.link(files := session.files())
    return Opened.model_validate(
        {"session": session.name, "runs": call.outputs.first("runs.jsonl", runs), "file_count": len(files)}
    )


class CreateSession(Tool):
    """Begin a session, which keeps the files in $SC_OUTPUT from one `run_script` to the next."""

    effect = "adds"
    session: Name = Field(description="Letters, digits, dots, hyphens and underscores.")

    def run(self, call: Call) -> Opened:
        if any(each.name == self.session for each in list_sessions(call.project.folder)):
            raise SandcastleError(f"There is already a session named {self.session}. `resume` continues it.")
        return _opened(open_session(self.session, call.project.folder), call)


class Resume(Tool):
    """Take up an earlier session of scripts: return its runs and files. `list` names the sessions. For a
    stopped sandbox, use `start`."""

    effect = "reads"
    session: Name

    def run(self, call: Call) -> Opened:
        return _opened(find_session(self.session, call.project.folder), call)
