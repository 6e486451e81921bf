"""Asks a sandbox what it has committed and changed, and has its host log the answer."""

import queue
import threading
from typing import Any

from host_agent.api.audit import MAX_LISTED, ChangedFile, Commit, RecordChanges
from host_agent.api.base import Done
from sandcastle.audit import log_copy
from sandcastle.base.errors import SandcastleError
from sandcastle.base.reporter import Reporter
from sandcastle.client.control import Control
from sandcastle.git import diffs
from sandcastle.git.sensitive import is_sensitive
from sandcastle.state.records import Record

TIMEOUT_SECONDS = 60
_MAX_TEXT = 300


def record_changes(record: Record, control: Control, reporter: Reporter) -> bool:
    """Returns whether they were logged and copied. A sandbox that hangs cannot block its own removal."""
    if not record.base_commit:
        return False
    answers = queue.SimpleQueue[dict[str, Any]]()
    threading.Thread(target=lambda: answers.put(_read_changes(record, control)), daemon=True).start()
    try:
        changes = answers.get(timeout=TIMEOUT_SECONDS)
    except queue.Empty:
        changes = {"error": f"git did not answer within {TIMEOUT_SECONDS} s"}
    changes.setdefault("base", record.base_commit)
    try:
        control.call(RecordChanges(branch=record.branch, **changes), Done)
        return log_copy.catch_up(control.host)
    except (SandcastleError, OSError) as error:
        reporter.note(f"Its commits and changed files could not be logged: {error}")
        return False


def _read_changes(record: Record, control: Control) -> dict[str, Any]:
    log_format = ("-z", "--no-show-signature", "--no-color", "--encoding=UTF-8", "--format=%H %s")
    tips = ("HEAD", f"refs/heads/{record.branch}")
    try:
        diff, old_paths = diffs.diff_with_old_paths(record, control)
        bases = diffs.bases(record, control, *tips)
        own = ("--ignore-missing", *tips, "--not", record.base_commit, *bases)
        output = control.run("git", "log", *log_format, *own, "--").rstrip(b"\0")
    except (SandcastleError, OSError) as error:
        return {"error": _truncated(str(error))}
    newest = [each.decode(errors="surrogateescape") for each in output.split(b"\0", MAX_LISTED) if each]
    commits = [each.partition(" ") for each in reversed(newest[:MAX_LISTED])]
    # The report points these out, so they must not be lost to a rename or to the end of a long list.
    moved_away = [diffs.ChangedFile(path, 0, 0) for path in old_paths if is_sensitive(path)]
    files = sorted([*moved_away, *diff.files], key=lambda file: not is_sensitive(file.path))
    return {
        "base": bases[0],
        "commits": [
            Commit(commit=_truncated(name), subject=_truncated(subject)) for name, _, subject in commits
        ],
        "more_commits": max(0, output.count(b"\0") + 1 - MAX_LISTED),
        "files": [
            ChangedFile(path=_truncated(file.path), added=file.added, removed=file.removed)
            for file in files[:MAX_LISTED]
        ],
        "more_files": len(files[MAX_LISTED:]),
    }


def _truncated(text: str) -> str:
    text = text if len(text) <= _MAX_TEXT else f"{text[: _MAX_TEXT // 2]}…{text[-_MAX_TEXT // 2 :]}"
    return text.encode(errors="backslashreplace").decode()
