from concurrent.futures import ThreadPoolExecutor

import pytest

from host_agent.api.mcp import McpPolicy
from host_agent.policy.mcp.calls import arguments_sha256, decide_call, is_listed, spend
from host_agent.util.counters import counting


def policy(tools, **rest):
    return McpPolicy.model_validate({"tools": tools, **rest})


RULES = {
    "get_*": "allow",
    "get_salary": {"action": "deny", "reason": "Pay is private."},
    "get_export": "ask",
    "search": {},
}


@pytest.mark.parametrize(
    ("default", "tool", "verdict", "reason"),
    [
        ("deny", "search", "allow", "the tool search is allowed"),
        ("deny", "get_issue", "allow", "the tool get_issue is allowed under `get_*`"),
        ("deny", "get_salary", "deny", "the tool get_salary is denied: Pay is private"),
        ("deny", "get_export", "ask", "the tool get_export needs approval"),
        ("deny", "delete", "deny", "not in the policy"),
        ("deny", "SEARCH", "deny", "not in the policy"),
        ("deny", "get_SALARY", "deny", "Pay is private"),
        ("deny", "get_salary ", "deny", "a tool's name"),
        ("deny", "get_salary\n", "deny", "a tool's name"),
        ("allow", "GET_SALARY", "deny", "Pay is private"),
        ("allow", "GET_EXPORT", "ask", "needs approval"),
        ("allow", "delete", "allow", "default is allow"),
        ("ask", "delete", "ask", "default is ask"),
    ],
)
def test_the_strongest_rule_decides_and_denied_tools_are_unlisted(default, tool, verdict, reason):
    decision = decide_call(policy(RULES, default=default), tool, {})
    assert decision.verdict == verdict
    assert reason in decision.reason
    assert is_listed(policy(RULES, default=default), tool) == (verdict != "deny")


@pytest.mark.parametrize(
    ("path", "condition", "passing", "failing"),
    [
        (
            "team",
            {"one_of": ["web", 1]},
            [{"team": "web"}, {"team": ["web", 1]}],
            [{}, {"team": None}, {"team": []}, {"team": ["web", "hr"]}, {"team": True}, {"Team": "web"}],
        ),
        (
            "team_id",
            {"one_of": ["web"], "optional": True},
            [{}, {"team_id": None}],
            [{"TEAM_ID": "hr"}, {"team_id": "web", "teamId": "hr"}, {"team_id": [["hr"]]}],
        ),
        (
            "page",
            {"matches": r"docs/\w+|faq"},
            [{"page": "docs/a"}, {"page": "faq"}],
            [{"page": "docs/a\n"}, {"page": "docs/../x"}, {"page": "xfaq"}, {"page": 1}, {"page": "\ud800"}],
        ),
        ("text", {"matches": "(a+)+"}, [{"text": "aa"}], [{"text": "a" * 5000 + "b"}]),
        (
            "n",
            {"min": 1, "max": 50},
            [{"n": 1}, {"n": 50.0}],
            [{"n": 0}, {"n": 51}, {"n": "5"}, {"n": True}, {"n": float("nan")}, {"n": 10**400}],
        ),
        (
            "filter.limit",
            {"max": 5, "optional": True},
            [{}, {"filter": {}}, {"filter": [{"limit": 5}]}],
            [{"filter": {"limit": 6}}, {"filter": '{"limit": 6}'}, {"filter.limit": 6}],
        ),
        ("to.name", {"one_of": ["a"]}, [{"to": {"name": "a"}}], [{"to": [{"name": "a"}, {}]}]),
        (
            "force",
            {"absent": True},
            [{}],
            [{"force": False}, {"Force": True}, {"force": []}, {"force": None}],
        ),
        ("edit.owner", {"absent": True}, [{"edit": None}, {"edit": []}], [{"edit": {"owner": None}}]),
    ],
)
def test_conditions_on_arguments(path, condition, passing, failing):
    rules = policy({"*": "allow", "find": {"arguments": {path: condition}}})
    assert [each for each in passing if decide_call(rules, "find", each).verdict != "allow"] == []
    assert [each for each in failing if decide_call(rules, "find", each).verdict != "deny"] == []
    assert f"`{path}` of find must be" in decide_call(rules, "find", failing[0]).reason


def test_the_hash_ignores_the_order_of_keys():
    assert arguments_sha256({"a": 1, "b": 2}) == arguments_sha256({"b": 2, "a": 1}) != arguments_sha256({})


def test_a_window_slides_and_refusals_are_not_counted():
    rules, tally = policy({"a": {"limits": [{"max": 2, "window": "minute"}]}}), {}
    outcomes = [spend(rules, "a", tally, now) for now in (0, 30, 45, 59, 60, 61, 90)]
    assert [outcome is None for outcome in outcomes] == [True, True, False, False, True, False, True]
    assert outcomes[2].reason == "the tool a has reached its rate limit of 2 per minute. Try again in 15 s"


def test_tools_share_a_named_counter_and_the_limits_of_the_whole_policy():
    shared = {"limits": [{"counter": "writes", "max": 1, "window": "hour"}]}
    rules, tally = policy({"a": shared, "b": shared, "c": {}}, limits=[{"max": 2, "window": "day"}]), {}
    assert [spend(rules, tool, tally, 0) is None for tool in "abcc"] == [True, False, True, False]


def test_a_limit_holds_between_parallel_users_of_one_file(tmp_path):
    rules = policy({"a": {"limits": [{"max": 5, "window": "minute"}]}})

    def call(_):
        with counting(tmp_path / "tally.json") as tally:
            return spend(rules, "a", tally, 0) is None

    with ThreadPoolExecutor(8) as pool:
        assert sum(pool.map(call, range(24))) == 5
