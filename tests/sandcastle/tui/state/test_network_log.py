import json

from sandcastle.tui.state import network_log
from tests.lab.logs import busy_log


def taken(log):
    found = network_log.NetworkLog(None)
    for line in log.lines:
        found.add(json.loads(line))
    return found


def test_only_domains_that_the_sandbox_was_refused_are_offered():
    log = busy_log()
    log.add("request", "wiki.test", "deny", missing_rule="wiki.test", from_server="notes")
    log.add("tool", "mcp.test", "deny", server="tracker", tool="delete")
    log.add("secret", "a.test", "deny")
    log.add("connection", "down.test", "deny", call=log.add("request", "down.test"))
    assert [each.domain for each in taken(log).denied()] == ["evil.test", "github.com"]


def test_routine_records_are_left_out_and_a_line_keeps_its_number(monkeypatch):
    monkeypatch.setattr(network_log, "MAX_DECISIONS", 12)
    first, latest = taken(busy_log()).latest()
    assert (first, [each["id"] for each in latest]) == (9, [11, 12, 13, 14, 15, 16, 17, 19, 21, 23, 24, 25])
