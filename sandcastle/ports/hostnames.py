"""The names by which the laptop knows a sandbox. Each is one DNS label, which dev servers insist on."""

import contextlib
import re
import unicodedata
from collections.abc import Collection

from host_agent.api.sandbox import Destination
from host_agent.util.files import locked
from sandcastle.base.paths import state_folder
from sandcastle.state import records
from sandcastle.state.records import Record

_MAX_NAME = 63 - len("65535-")
_PORT_HOST = re.compile(r"([1-9][0-9]{0,4})-([a-z0-9-]+)\.localhost")


def choose_repo_label(name: str, repo: str, sandbox_id: str, taken: Collection[str]) -> str:
    """The REPO of `NAME-REPO`, such that the whole fits in a label and is not `taken`."""
    room = _MAX_NAME - len(f"{name}-")
    letters = unicodedata.normalize("NFKD", repo).encode("ascii", "ignore").decode().lower()
    plain = re.sub(r"[^a-z0-9]+", "-", letters).strip("-") or "repo"
    suffixes = ["", *(f"-{sandbox_id[:size]}" for size in range(4, len(sandbox_id) + 1))]
    labels = (plain[: room - len(suffix)].rstrip("-") + suffix for suffix in suffixes)
    return next(label for label in labels if f"{name}-{label}" not in taken)


def repo_label(record: Record) -> str:
    """Chosen at first use and kept, so that no other sandbox's coming or going changes an address."""
    if not record.repo_label:
        with locked(state_folder("sandboxes") / "labels.lock"):
            taken = {f"{other.name}-{other.repo_label}" for other in records.load_all() if other.repo_label}
            label = records.load(record.id).repo_label
            label = label or choose_repo_label(record.name, record.repo_name, record.id, taken)
            records.update(record, repo_label=label)
    assert record.repo_label
    return record.repo_label


def host_name(record: Record, to: Destination) -> str:
    # The editor's name has the id, so it shares no browser storage with an earlier sandbox of this name.
    label = f"code-{record.id}" if to == "editor" else f"{to}-{record.name}-{repo_label(record)}"
    return f"{label}.localhost"


def find_destination(host: str) -> tuple[Record, Destination] | None:
    """The sandbox and port that a host name stands for."""
    match = _PORT_HOST.fullmatch(host)
    for record in records.load_all():
        if host == host_name(record, "editor"):
            return record, "editor"
        with contextlib.suppress(records.RemovedError):
            if match and int(match[1]) <= 65535 and match[2] == f"{record.name}-{repo_label(record)}":
                return record, int(match[1])
    return None
