"""`sc run --list`."""

import shlex
from datetime import datetime
from pathlib import Path

from sandcastle.cli.printing import say, show_json, show_table
from sandcastle.runs.sessions import find_session, list_sessions


def _when(time: datetime) -> str:
    return f"{time.astimezone():%b %d %H:%M}"


def show_sessions(name: str | None, *, as_json: bool) -> None:
    sessions = list_sessions(Path.cwd()) if name is None else [find_session(name, Path.cwd())]
    if as_json:
        show_json(
            [
                {
                    "name": each.name,
                    "created": each.created.isoformat(timespec="seconds"),
                    "folder": str(each.folder),
                    "runs": [run.model_dump(mode="json") for run in each.runs()],
                }
                for each in sessions
            ]
        )
    elif name is not None:
        runs = [
            (run.name, _when(run.started), run.exit_code, len(run.files), shlex.join(run.command)[:80])
            for run in sessions[0].runs()
        ]
        show_table([("RUN", "STARTED", "EXIT", "FILES", "COMMAND"), *runs])
        say(f"Its files are in {sessions[0].folder}")
    elif sessions:
        rows = [(each.name, _when(each.created), len(each.runs()), each.folder) for each in sessions]
        show_table([("SESSION", "BEGUN", "RUNS", "FILES IN"), *rows])
    else:
        say("There are no sessions here. `sc run --session NAME -- COMMAND` begins one.")
