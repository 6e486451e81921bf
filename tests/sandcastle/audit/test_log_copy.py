from types import SimpleNamespace

from host_agent.util.audit_format import head_line
from sandcastle.audit import log_copy
from tests.lab.logs import Log, busy_log


def host_with(log):
    output = [head_line(log.head), *log.lines]
    return SimpleNamespace(record=SimpleNamespace(id="box"), host_agent_output=lambda *_: output)


def test_a_log_that_was_wound_back_is_noticed_and_the_copy_stays(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    original, afresh = busy_log(), Log()
    afresh.add("request", "hidden.test")
    assert [log_copy.catch_up(host_with(log)) for log in (original, original, afresh)] == [
        True,
        True,
        False,
    ]
    [copy] = tmp_path.rglob("audit.jsonl")
    assert copy.read_bytes() == b"".join(original.lines)
