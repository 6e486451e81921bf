"""The control API's calls about the audit log."""

from typing import Annotated

from pydantic import Field

from host_agent.api.base import BackgroundCall, Call, Strict

MAX_LISTED = 200
"""The most commits, and the most files, in one record."""


class FollowLog(BackgroundCall):
    """Sends the lines after this record as STDOUT frames, and goes on as the log grows."""

    after: int


class Commit(Strict):
    commit: str
    subject: str


class ChangedFile(Strict):
    path: str
    added: int | None
    """In lines. None for a binary file."""
    removed: int | None


class RecordChanges(Call):
    """Logs the clone's state as the sandbox reports it (untrusted), unless the last record is the same."""

    branch: str
    base: str
    commits: Annotated[list[Commit], Field(max_length=MAX_LISTED)] = []
    files: Annotated[list[ChangedFile], Field(max_length=MAX_LISTED)] = []
    more_commits: int = 0
    more_files: int = 0
    error: str = ""
    """Why the state could not be read."""
