import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st

from host_agent.policy.decision import Request
from host_agent.policy.parser import parse_rule
from sandcastle.policy.narrowing import only_narrows, rules_only_narrow
from sandcastle.policy.project_files import ProjectFiles


@pytest.mark.parametrize(
    ("file", "old", "new", "narrows"),
    [
        ("allowlist", "a.test\nb.test", "# only this\nB.test", True),
        ("allowlist", "a.test", "=api.a.test:443 GET /v1/*\ndeny b.test", True),
        ("allowlist", "ask a.test DELETE", "deny a.test", True),
        ("allowlist", "a.test", "a.test\nb.test", False),
        ("allowlist", "*.a.test", "a.test", False),
        ("allowlist", "a.test GET", "a.test GET,POST", False),
        ("allowlist", "a.test", "tunnel a.test", False),
        ("allowlist", "a.test", "a.test:22", False),
        ("allowlist", "deny github.com", "", False),
        ("allowlist", "deny a.test", "ask a.test", False),
        ("allowlist", "deny a.test", "deny a.test:443", False),
        ("config", 'packages = ["jq"]', "# tools\npackages = ['jq']", True),
        ("config", "", 'image = "other"', False),
        ("setup", "make", "", True),
        ("setup", "make", "make all", False),
        ("start", "", "serve", False),
    ],
)
def test_what_counts_as_narrowing(file, old, new, narrows):
    assert only_narrows(ProjectFiles(**{file: old}), ProjectFiles(**{file: new})) == narrows


PARTS = (
    ["allow ", "ask ", "deny "],
    ["", "=", "*."],
    ["a.test", "b.a.test"],
    ["", ":443", ":22"],
    ["", " GET", " GET,POST"],
    ["", " /x*"],
)
RULES = st.lists(st.tuples(*map(st.sampled_from, PARTS)).map("".join).map(parse_rule), max_size=4)
REQUESTS = [
    Request(*parts)
    for parts in itertools.product(
        ["a.test", "b.a.test", "c.b.a.test"], [80, 443, 22], ["GET", "POST", "PUT"], ["/", "/x"]
    )
]


def passes(rules, request):
    fitting = [
        rule
        for rule in rules
        if rule.covers_domain(request.domain)
        and rule.covers_port(request.port)
        and rule.covers_request(request)
    ]
    return bool(fitting) and not any(rule.restricts for rule in fitting)


@given(RULES, RULES, RULES)
def test_a_narrowing_never_lets_a_new_request_pass(kept, removed, added):
    old = kept + removed
    for new in [kept, *([*kept, rule] for rule in added)]:
        if rules_only_narrow(old, new):
            assert all(passes(old, request) for request in REQUESTS if passes(new, request))
