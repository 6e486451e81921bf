import pytest

from host_agent.policy.mcp.calls import is_listed, spend
from sandcastle.base.errors import SandcastleError
from sandcastle.config.mcp import parse_tool_policy


def test_a_policy_with_only_a_limit_allows_that_tool_alone():
    policy = parse_tool_policy(
        '{"version": "1", "default": "deny", "tools": {"resume": {"limits": '
        '[{"counter": "resume_rate", "window": "minute", "max": 10, "scope": "grant"}]}}}',
        "policy.json",
    )
    tally = {}
    assert [is_listed(policy, tool) for tool in ("resume", "remove")] == [True, False]
    assert [spend(policy, "resume", tally, 0) is None for _ in range(11)] == [True] * 10 + [False]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "missing or empty"),
        ("[]", "must hold one object"),
        ('{"tools": {},}', "line 1 column"),
        ('{"version": "2"}', "`version`"),
        ('{"tools": {"a": "deny", "a": "allow"}}', "`a` twice"),
        ('{"tools": {"a": {"limit": []}}}', "Did you mean `limits`"),
        ('{"tools": {"a": "block"}}', "'allow', 'ask' or 'deny'"),
        ('{"tools": {"a": {"action": "deny", "arguments": {"b": {}}}}}', "always denied"),
        ('{"tools": {"a": {"arguments": {"b": {"matches": "a)|(b"}}}}}', "unopened group"),
        ('{"limits": [{"max": 1, "window": "day", "scope": "global"}]}', "'grant'"),
    ],
)
def test_a_mistake_is_named(text, message):
    with pytest.raises(SandcastleError, match=message):
        parse_tool_policy(text, "policy.json")
