"""The laptop's copy of a sandbox's audit log. It outlives the sandbox, and can be read with its host off."""

import contextlib
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from host_agent.api.audit import FollowLog
from host_agent.api.files import locked
from sandcastle.command import lines
from sandcastle.control import Control
from sandcastle.hosts.base import Host
from sandcastle.locations import state_folder
from sandcastle.records import Record
from sandcastle.reporter import Reporter

type Entry = dict[str, Any]


def path_of(record: Record) -> Path:
    return state_folder("history", record.id) / "audit.jsonl"


def catch_up(host: Host) -> None:
    path = path_of(host.record)
    with locked(path.with_suffix(".lock")), path.open("ab") as copy:
        arguments = ["log", host.record.id, f"--offset={copy.tell()}"]
        copy.writelines(lines(host.agent_output(arguments, b"", Reporter())))


def entries(record: Record, follow: Control | None = None) -> Iterator[Entry]:
    """What has been copied, and then, with `follow`, what the sandbox goes on to do."""
    offset = 0
    with contextlib.suppress(FileNotFoundError), path_of(record).open("rb") as copy:
        for line in lines(copy):
            offset += len(line)
            yield json.loads(line)
    if follow:
        with contextlib.closing(follow.open(FollowLog(offset=offset))) as channel:
            yield from map(json.loads, lines(iter(lambda: channel.receive()[1], b"")))
