import json

import pytest

from host_agent.api.mcp import McpPolicy
from host_agent.policy.mcp.messages import MalformedError, read_message
from host_agent.policy.mcp.methods import decide_message
from host_agent.policy.mcp.replies import outcome_of, shown, stamped

JSON = ("content-type", "application/json")
POLICY = McpPolicy(tools={"find": "allow"}, resources=["wiki://docs/*", "db://t?x=[1]"], prompts=["triage"])
FIND = (
    '{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"find","arguments":{"team":"web","n":1}}}'
)


@pytest.mark.parametrize(
    ("headers", "body"),
    [
        ([], FIND),
        ([("content-type", "application/json; charset=utf-7")], FIND),
        ([JSON, ("content-type", "text/plain")], FIND),
        ([JSON], "\ufeff" + FIND),
        ([JSON], FIND + FIND),
        ([JSON], FIND.replace('"n"', '"TEAM"')),
        ([JSON], FIND.replace('"n"', r'"t\u0065am"')),
        ([JSON], FIND.replace('"params"', '"Params"')),
        ([JSON], FIND.replace('"method"', '"result":{},"Method"')),
        ([JSON], FIND.replace('"n":1', '"n":NaN')),
        ([JSON], FIND.replace('"n":1', '"n":1e999')),
        ([JSON], FIND.replace('"n":1', f'"n":{"[" * 100_000}{"]" * 100_000}')),
        ([JSON], FIND.replace('"id":1', '"id":null')),
        ([JSON], FIND.replace('{"team":"web","n":1}', '"{}"')),
        ([JSON, ("mcp-method", "tools/list")], FIND),
        ([JSON, ("mcp-name", "find"), ("mcp-name", "find")], FIND),
        ([JSON, ("mcp-name", "=?base64?ZHJvcA==?=")], FIND),
        ([JSON, ("mcp-param-team", "1")], FIND),
        ([JSON, ("mcp-param-other", "hr")], FIND),
    ],
    ids=lambda value: str(value)[-30:],
)
def test_what_could_be_read_in_two_ways_is_refused(headers, body):
    with pytest.raises(MalformedError):
        read_message(headers, body.encode())


def test_honest_spellings_pass_and_are_sent_in_one():
    headers = [("content-type", "Application/JSON; charset=UTF-8"), ("mcp-name", "=?base64?ZmluZA==?=")]
    sent = read_message([*headers, ("mcp-param-team", "web")], FIND.replace("find", r"f\u0069nd").encode())
    assert sent.body == json.dumps(json.loads(FIND)).encode()


@pytest.mark.parametrize(
    ("message", "verdict"),
    [
        ({"id": 1, "method": "tools/call", "params": {"name": "find"}}, "allow"),
        ({"method": "tools/call", "params": {"name": "find"}}, "deny"),
        ({"id": 1, "method": "Tools/Call", "params": {"name": "find"}}, "deny"),
        ({"id": 1, "method": "tools/call", "params": {"name": ["find"]}}, "deny"),
        ({"id": 1, "method": "tools/call", "params": {"name": "find", "Arguments": {}}}, "deny"),
        ({"id": 1, "method": "tools/call", "params": {"name": "find", "inputResponses": {}}}, "deny"),
        ({"id": 1, "method": "tasks/result"}, "deny"),
        ({"id": 1, "method": "", "params": {}}, "deny"),
        ({"id": 1, "method": "resources/read", "params": {"uri": "wiki://docs/a..b"}}, "allow"),
        ({"id": 1, "method": "resources/read", "params": {"uri": "db://t?x=[1]"}}, "allow"),
        ({"id": 1, "method": "resources/read", "params": {"uri": "db://tax=1"}}, "deny"),
        ({"id": 1, "method": "resources/read", "params": {"uri": "wiki://docs/%2e%2E/pay"}}, "deny"),
        ({"id": 1, "method": "prompts/get", "params": {"name": "triage"}}, "allow"),
        (
            {
                "id": 1,
                "method": "completion/complete",
                "params": {"ref": {"type": "ref/prompt", "name": "x"}},
            },
            "deny",
        ),
        (
            {
                "id": 1,
                "method": "subscriptions/listen",
                "params": {"notifications": {"resourceSubscriptions": ["x"]}},
            },
            "deny",
        ),
        ({"id": 1, "result": {}}, "allow"),
        ({"id": 1, "result": {"role": "assistant", "content": {}}}, "deny"),
    ],
)
def test_each_method_has_a_rule(message, verdict):
    sent = read_message([JSON], json.dumps({"jsonrpc": "2.0"} | message).encode())
    assert decide_message(POLICY, sent).verdict == verdict


def test_a_server_cannot_ask_anything_of_the_agent():
    assert shown(POLICY, {"id": 1, "method": "sampling/createMessage"}) is None
    assert "error" in shown(POLICY, {"id": 1, "result": {"inputRequests": {"a": {}}}})
    assert shown(POLICY, {"id": 1, "method": "ping"}) and shown(POLICY, {"method": "notifications/progress"})


@pytest.mark.parametrize(
    ("answer", "outcome"),
    [
        ({"result": {"content": [{"type": "text", "text": "0"}]}}, "ok"),
        ({"result": {"content": [{"type": "image", "data": "AA=="}]}}, "ok"),
        ({"result": {"content": [], "structuredContent": {"sc_record": "[sc:1]"}}}, "ok"),
        ({"result": {"content": [], "structuredContent": {"result": []}}}, "empty"),
        ({"result": {"content": [{"type": "text", "text": " [] "}]}}, "empty"),
        ({"result": {"content": [], "isError": True}}, "error"),
        ({"error": {"code": 1, "message": "No."}}, "error"),
    ],
)
def test_every_answer_has_an_outcome_and_carries_its_record(answer, outcome):
    assert outcome_of(answer) == outcome
    assert "[sc:9]" in (text := json.dumps(stamped(answer, 9))) and "[sc:1]" not in text
