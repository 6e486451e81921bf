"""Copies `$SC_OUTPUT` in and out. Only regular files come back, up to a total size."""

import contextlib
import functools
import hashlib
import itertools
import json
import math
import os
import tempfile
from dataclasses import dataclass, field
from importlib import resources
from pathlib import Path
from typing import Literal
from urllib.parse import quote, unquote

from pydantic import NonNegativeInt, TypeAdapter

from host_agent.api.launch import HOME
from sandcastle.api.runs.sessions import Session
from sandcastle.base import storage
from sandcastle.base.errors import SandcastleError
from sandcastle.base.paths import state_folder
from sandcastle.base.reporter import Reporter
from sandcastle.base.text import some
from sandcastle.client.control import Control
from sandcastle.git import copy
from sandcastle.git.inside import file_stream
from sandcastle.git.streams import as_file, copying_files, files_from
from sandcastle.state.records import Record

FOLDER = f"{HOME}/output"
MAX_BYTES = 2**30
MAX_FILES = 10_000
_ENTRY_OVERHEAD = 4096  # what `file_stream.read` counts for each entry
_NOT_ORDINARY = "(not an ordinary, readable file)"
_GITS_OWN = "(git would obey it)"

type Listing = list[tuple[str, NonNegativeInt | None]]


@dataclass
class Returned:
    files: list[Path] = field(default_factory=list)
    names: list[str] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)
    lost: bool = False
    """Whether a file is missing, other than those that are always skipped, such as links."""


@dataclass(frozen=True)
class _Fetched:
    entry: file_stream.Entry
    file: Path
    digest: str


class _Delivery(storage.Stored):
    """Where a run's files go, so that they still come back if the process that began it dies."""

    output: str | None
    """This and the other paths are percent-encoded, since they need not be UTF-8."""
    session: str | None
    given: dict[str, str]
    outcome: Literal["pending", "complete", "incomplete"] = "pending"


def _encoded(path: Path | str) -> str:
    return quote(os.fsencode(path))


def _decoded(path: str) -> str:
    return unquote(path, errors="surrogateescape")


def _delivery_file(record: Record) -> Path:
    return state_folder("history", record.id) / "delivery.json"


def incoming_folder(record: Record) -> Path:
    """The staging folder, where files stay until all have arrived."""
    return state_folder("history", record.id, "incoming")


def check_destination(folder: Path) -> None:
    """Fails before the run if the output folder cannot be written."""
    existing = next(each for each in (folder, *folder.parents) if os.path.lexists(each))
    if not existing.is_dir():
        raise SandcastleError(f"{existing} is not a folder, so the run's files cannot go in it.")
    if not os.access(existing, os.W_OK | os.X_OK):
        raise SandcastleError(f"You may not write in {existing}, so the run's files cannot go there.")


def choose(listing: Listing) -> tuple[list[str], list[str]]:
    """The paths to fetch, and those left out with reasons. Small files go first, ahead of huge ones."""
    wanted, left_out, room = [], [], MAX_BYTES
    for path, size in sorted(listing[:MAX_FILES], key=lambda entry: entry[1] or 0):
        if size is None:
            left_out.append(f"{path} {_NOT_ORDINARY}")
        elif any(map(copy.is_git_folder, path.split("/"))):
            left_out.append(f"{path} {_GITS_OWN}")
        elif size > room:
            left_out.append(f"{path} (past the limit of {MAX_BYTES // 2**30} GB in all)")
        else:
            wanted.append(path)
            room -= size
    if len(listing) > MAX_FILES:
        left_out.append(f"{listing[MAX_FILES][0]} and all after it (past the limit of {MAX_FILES:,} files)")
    return sorted(wanted), left_out


def _any_lost(left_out: list[str]) -> bool:
    return not all(each.endswith((_NOT_ORDINARY, _GITS_OWN)) for each in left_out)


def _digest(file: Path) -> str:
    with file.open("rb") as opened:
        return hashlib.file_digest(opened, "sha256").hexdigest()


class Outputs:
    def __init__(self, output: Path | None, session: Session | None, fallback: Path) -> None:
        self._output = output or (None if session else fallback)
        self.home = output or (session.folder if session else fallback)
        self._session = session
        self._given: dict[str, str] = {}

    def upload(self, control: Control, reporter: Reporter = Reporter()) -> None:
        if session := self._session:
            with session.held():
                session.folder.mkdir(exist_ok=True)
                files = session.files()
                self._given = {str(file.relative_to(session.folder)): _digest(file) for file in files}
                for name in copy.copy_in(control, f"{session.folder}/.", f"{FOLDER}/", reporter):
                    # Or its placeholders would count as the run's change, and replace the real values.
                    printed = control.run("sh", "-c", 'sha256sum <"$0"', f"{FOLDER}/{name}")
                    self._given[name] = printed[:64].decode(errors="replace")
        else:
            control.run("mkdir", "-p", FOLDER)
        self._note(control.host.record, "pending")

    def _note(self, record: Record, outcome: Literal["pending", "complete", "incomplete"]) -> None:
        delivery = _Delivery(
            output=_encoded(self._output) if self._output else None,
            session=_encoded(self._session.folder.parent) if self._session else None,
            given={_encoded(name): digest for name, digest in self._given.items()},
            outcome=outcome,
        )
        storage.save(delivery, _delivery_file(record))

    @classmethod
    def resumed(cls, delivery: _Delivery) -> "Outputs":
        output = Path(_decoded(delivery.output)) if delivery.output else None
        session = Session(Path(_decoded(delivery.session))) if delivery.session else None
        outputs = cls(output, session, Path())
        outputs._given = {_decoded(name): digest for name, digest in delivery.given.items()}
        return outputs

    def download(self, control: Control, *, keep_newer_than: float = math.inf) -> Returned:
        """A file on the laptop that was changed after `keep_newer_than` is not replaced."""
        end_processes(control)
        wanted, left_out = choose(_listing(control))
        with tempfile.TemporaryDirectory(dir=incoming_folder(control.host.record)) as scratch:
            fetched = _fetch(control, wanted, Path(scratch))
            left_out += [f"{name} (it changed while it was read)" for name in wanted if name not in fetched]
            # A run writes to its session only what it changed, so that runs side by side lose nothing.
            names = [each for each in fetched if self._given.get(each) != fetched[each].digest]
            if session := self._session:
                with session.held():
                    for name in () if _any_lost(left_out) else self._given.keys() - fetched.keys():
                        _delete(session.folder, name, self._given[name])
                    names = _deliver(
                        {name: fetched[name] for name in names}, session.folder, left_out, keep_newer_than
                    )
            if self._output:
                delivered = set(_deliver(fetched, self._output, left_out, keep_newer_than))
                names = [name for name in names if name in delivered]
        self._note(control.host.record, "incomplete" if _any_lost(left_out) else "complete")
        return Returned([self.home / name for name in names], names, left_out, _any_lost(left_out))

    def list_in_session(self, run_name: str, names: list[str]) -> None:
        if not self._session:
            return
        for run in self._session.runs():
            if run.name == run_name:
                run.files = [name.encode(errors="replace").decode() for name in names]
                self._session.note(run)


def end_processes(control: Control) -> None:
    """Kills the sandbox's remaining processes, which could go on writing. It cannot reach any others."""
    control.run("sh", "-c", "kill -KILL -1 2>/dev/null; true", cwd="/")


def finish_delivery(control: Control, reporter: Reporter) -> bool:
    """Downloads the files of an interrupted run. Returns whether all of them are on the laptop."""
    file = _delivery_file(control.host.record)
    try:
        delivery = storage.load(_Delivery, file)
        if delivery.outcome != "pending":
            return delivery.outcome == "complete"
        outputs = Outputs.resumed(delivery)
        # This may be days later, when another run has written there.
        returned = outputs.download(control, keep_newer_than=file.stat().st_mtime)
    except (SandcastleError, OSError):
        return False
    with contextlib.suppress(SandcastleError, OSError):  # the files are there, listed or not
        outputs.list_in_session(control.host.record.name, returned.names)
    if returned.files:
        reporter.note(f"What it had written is in {outputs.home}")
    if returned.left_out:
        reporter.note(f"These did not go there: {some(returned.left_out)}.")
    return not returned.lost


def _listing(control: Control) -> Listing:
    source = (resources.files(__package__) / "list_files.py").read_text()
    answer = control.run("python3", "-I", "-S", "-c", source, FOLDER, str(MAX_FILES + 1), cwd="/")
    try:
        return TypeAdapter[Listing](Listing).validate_python(json.loads(answer))
    except (ValueError, RecursionError):
        raise SandcastleError("The sandbox sent an invalid list of its files.") from None


def _fetch(control: Control, wanted: list[str], scratch: Path) -> dict[str, _Fetched]:
    """Downloads into numbered files, so that no name from the sandbox is used yet."""
    fetched: dict[str, _Fetched] = {}
    room = MAX_BYTES + _ENTRY_OVERHEAD * len(wanted)
    with copying_files():
        for number, (entry, content) in enumerate(
            files_from(control, FOLDER, wanted, room) if wanted else ()
        ):
            if entry.kind == "file" and entry.path:
                with (file := scratch / str(number)).open("wb") as opened:
                    opened.writelines(content)
                fetched[entry.path] = _Fetched(entry, file, _digest(file))
    return fetched


def _deliver(
    fetched: dict[str, _Fetched], folder: Path, left_out: list[str], keep_newer_than: float
) -> list[str]:
    """Writes the files under `folder`, following no link there. One failure does not stop the rest."""
    delivered, placed = [], dict[str, int]()
    for name, each in fetched.items():
        try:
            target = folder / name
            if (
                target.is_file()
                and target.stat().st_mtime > keep_newer_than
                and _digest(target) != each.digest
            ):
                left_out.append(f"{name} (a newer file has that name)")
                continue
            with each.file.open("rb") as opened:
                content = iter(functools.partial(opened.read, 2**18), b"")
                stream = itertools.chain([json.dumps(each.entry).encode(), b"\n"], content, [b"null\n"])
                file_stream.receive(as_file(stream), folder.resolve(), placed=placed)
            delivered.append(name)
        except (file_stream.StreamError, OSError) as error:
            left_out.append(f"{name} ({error})")
    return delivered


def _delete(folder: Path, name: str, digest: str) -> None:
    """Deletes a session's file, unless another run has changed it meanwhile."""
    with contextlib.suppress(OSError):
        if _digest(folder / name) == digest:
            (folder / name).unlink()
            for parent in Path(name).parents[:-1]:
                (folder / parent).rmdir()
