import asyncio
import contextlib
import hashlib
import json
import os
from pathlib import Path

import pytest

from host_agent.api.audit import Commit, RecordChanges
from host_agent.audit.log import AuditLog, LogUnavailableError
from host_agent.policy.decision import Decision
from host_agent.util.audit_format import read_after, read_head
from sandcastle.audit.verification import Chain

ALLOWED = Decision("allow", "because")


@pytest.fixture
def file(tmp_path):
    return tmp_path / "audit.jsonl"


def records(file):
    return [json.loads(line) for line in file.read_text().splitlines()]


def faults(file):
    chain = Chain(file.read_bytes().splitlines(keepends=True), read_head(file))
    return [fault.text for fault in chain.check().faults]


def write(log, count):
    return [log.record("request", "a.test", ALLOWED) for _ in range(count)]


def test_the_chain_goes_on_after_a_restart_and_a_torn_record(file):
    AuditLog(file, 1).record("request", "a.test", ALLOWED, path="/\x1b\udcff")
    with file.open("a") as log:
        log.write('{"id": 2, "ti')
    assert write(AuditLog(file, 1), 2) == [2, 3]
    assert faults(file) == []


def test_the_hash_is_as_the_docs_say(file):
    write(AuditLog(file, 1), 3)
    previous = ""
    for line in file.read_text().splitlines():
        expected = hashlib.sha256((previous + line.rpartition(', "hash"')[0]).encode()).hexdigest()
        previous = json.loads(line)["hash"]
        assert previous == expected


def test_a_restart_does_not_hide_a_cut_off_end(file):
    write(AuditLog(file, 1), 3)
    file.write_text(file.read_text().splitlines(keepends=True)[0])
    assert write(AuditLog(file, 1), 1) == [4]
    assert faults(file) == ["records 2 to 3 are missing"]


@pytest.mark.parametrize(
    "remove",
    [Path.unlink, lambda file: file.rename(f"{file}.1"), lambda file: file.write_text("")],
    ids=["deleted", "rotated", "emptied"],
)
def test_records_are_not_lost_to_a_file_that_was_taken_away(file, remove):
    log = AuditLog(file, 1)
    write(log, 2)
    remove(file)
    write(log, 1)
    assert [record["id"] for record in records(file)] == [3]
    assert faults(file) == ["records 1 to 2 are missing"]


def test_a_full_log_refuses_says_how_to_go_on_and_ends_by_saying_so(file):
    log = AuditLog(file, 1)
    for _ in range(2):
        with pytest.raises(LogUnavailableError, match="Raise `log_mb`"):
            write(log, 10_000)
    assert [record["kind"] for record in records(file)[-2:]] == ["request", "log"]


def test_the_next_record_counts_those_that_could_not_be_written(file):
    log = AuditLog(file, 1)
    working = os.dup(log._fd)
    with contextlib.closing(Path("/dev/full").open("wb")) as full:
        os.dup2(full.fileno(), log._fd)
    log.note("lease", "", ALLOWED)
    with pytest.raises(LogUnavailableError, match="cannot be written: No space left"):
        write(log, 1)
    os.dup2(working, log._fd)
    write(log, 2)
    assert [record.get("unwritten") for record in records(file)] == [2, None]


def test_a_path_cannot_pass_for_the_record_that_a_reader_left_off_at(file):
    log = AuditLog(file, 1)
    write(log, 2)
    log.record("request", "a.test", ALLOWED, path=', "id": 1, "time"')
    assert [json.loads(line)["id"] for line in b"".join(read_after(file, 1)).splitlines()] == [2, 3]


def test_an_account_is_logged_again_only_if_something_has_happened(file):
    log = AuditLog(file, 1)
    empty = RecordChanges(branch="sc/box", base="a" * 40)
    busy = empty.model_copy(update={"commits": [Commit(commit="b" * 40, subject="Fix")]})
    for account in (empty, empty, busy, busy, None, busy):
        asyncio.run(log.record_changes(account, None)) if account else write(log, 1)
    assert [record["kind"] for record in records(file)] == ["changes", "changes", "request", "changes"]
