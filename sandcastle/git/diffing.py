"""All that has changed in a sandbox since it started, committed or not."""

import json
from dataclasses import dataclass

from pydantic import BaseModel

from sandcastle.command import CommandFailedError
from sandcastle.control import Control
from sandcastle.errors import SandcastleError
from sandcastle.git.inside import program
from sandcastle.git.wording import policy_warning
from sandcastle.records import Record
from sandcastle.reporter import Reporter


@dataclass(frozen=True)
class ChangedFile:
    path: str
    added: int | None
    """In lines. None for a binary file."""
    removed: int | None


@dataclass(frozen=True)
class Diff:
    files: list[ChangedFile]
    patch: str
    """As the sandbox wrote it, control characters and all. Bytes that are not UTF-8 are surrogate escapes."""
    complete: bool = True
    """False if the patch was cut off, at 32 MB."""


class _Heading(BaseModel, defer_build=True):
    files: list[tuple[str, str, int | None, int | None]]
    """The path before and after, and the lines added and removed."""
    complete: bool


def diff(record: Record, control: Control, reporter: Reporter, *, binary: bool = False) -> Diff:
    try:
        said = control.run(*program("changes"), record.base_commit, *(["--binary"] if binary else []))
        first_line, _, patch = said.partition(b"\n")
        heading = _Heading.model_validate(json.loads(first_line))
    except CommandFailedError as error:
        raise SandcastleError(
            f"The sandbox's clone cannot be compared with its start: {error.cause}"
        ) from None
    except (ValueError, RecursionError):
        raise SandcastleError("The sandbox's account of its changes makes no sense.") from None
    if warning := policy_warning(dict.fromkeys(path for file in heading.files for path in file[:2])):
        reporter.note(warning)
    files = [ChangedFile(*file[1:]) for file in heading.files]
    return Diff(files, patch.decode(errors="surrogateescape"), heading.complete)
