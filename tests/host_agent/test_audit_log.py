import json

import pytest

from host_agent.api.audit import chain_hash
from host_agent.audit_log import AuditLog, LogUnavailableError
from host_agent.policy.decision import Decision

ALLOWED = Decision("allow", "because")


def chained(records):
    previous = ["", *(record["hash"] for record in records)]
    return all(
        record["hash"] == chain_hash(before, record)
        for before, record in zip(previous, records, strict=False)
    )


def test_the_chain_goes_on_after_a_restart_and_a_torn_record(tmp_path):
    file = tmp_path / "audit.jsonl"
    AuditLog(file, 1).record("request", "a.test", ALLOWED, path="/\x1b\udcff")
    with file.open("a") as log:
        log.write('{"id": 2, "ti')
    restarted = AuditLog(file, 1)
    assert [restarted.record("request", "b.test", ALLOWED) for _ in range(2)] == [2, 3]
    records = [json.loads(line) for line in file.read_text().splitlines()]
    assert chained(records)
    assert not chained([records[0], records[2]])
    assert not chained([records[0] | {"verdict": "deny"}, *records[1:]])


def test_a_full_log_refuses_and_says_how_to_go_on(tmp_path):
    log = AuditLog(tmp_path / "audit.jsonl", 1)
    with pytest.raises(LogUnavailableError, match="Raise `log_mb`"):
        for _ in range(2000):
            log.record("request", "a.test", ALLOWED, path="/" * 900)
