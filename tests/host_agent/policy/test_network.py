import pytest
from hypothesis import given
from hypothesis import strategies as st

from host_agent.api.settings import RuleLine, Settings
from host_agent.policy.addresses import split_authority
from host_agent.policy.decision import Request
from host_agent.policy.gates import GATES
from host_agent.policy.network import Policy
from host_agent.policy.rules import RuleError


def policy(*lines, bindings=None):
    rules = [RuleLine(text=line, source=f"f:{number}") for number, line in enumerate(lines, 1)]
    return Policy(Settings(rules=rules), bindings or {}, GATES)


def request(text, implied=()):
    method, url = text.split()
    authority, slash, path = url.partition("/")
    domain, port = split_authority(authority)
    return Request(domain, port or 443, method, slash + path or "/", frozenset(implied))


@pytest.mark.parametrize(
    ("lines", "sent", "verdict", "reason"),
    [
        ([], "GET a.test", "deny", "a.test is not on the allowlist"),
        (["a.test"], "GET a.test", "allow", "allowed by `a.test` (f:1)"),
        (["a.test"], "POST x.y.a.test:80", "allow", "allowed by `a.test` (f:1)"),
        (["a.test"], "GET evila.test", "deny", "evila.test is not on the allowlist"),
        (["a.test"], "GET a.test.evil.test", "deny", "a.test.evil.test is not on the allowlist"),
        (["a.test"], "GET a.test:8443", "deny", "a.test:8443 is not on the allowlist"),
        (["a.test:8443"], "GET a.test", "deny", "a.test is not on the allowlist"),
        (["=a.test"], "GET x.a.test", "deny", "x.a.test is not on the allowlist"),
        (["*.a.test"], "GET a.test", "deny", "a.test is not on the allowlist"),
        (["*.a.test"], "GET x.a.test", "allow", "allowed by `*.a.test` (f:1)"),
        (["a.test GET"], "PUT a.test/x?key=1", "deny", "PUT /x is outside `a.test GET` (f:1)"),
        (["a.test GET", "a.test PUT /x"], "PUT a.test/x?y", "allow", "allowed by `a.test PUT /x` (f:2)"),
        (["=x.a.test", "deny a.test"], "GET x.a.test", "deny", "denied by `deny a.test` (f:2)"),
        (["a.test:8443", "deny a.test"], "GET a.test:8443", "deny", "denied by `deny a.test` (f:2)"),
        (["ask a.test", "deny a.test"], "GET a.test", "deny", "denied by `deny a.test` (f:2)"),
        (["a.test", "ask a.test PUT"], "PUT a.test", "ask", "needs approval under `ask a.test PUT` (f:2)"),
        (["ask a.test PUT"], "GET a.test", "deny", "a.test is not on the allowlist"),
    ],
)
def test_verdicts_and_reasons(lines, sent, verdict, reason):
    decision = policy(*lines).decide(request(sent))
    assert (decision.verdict, decision.reason) == (verdict, reason)


@pytest.mark.parametrize(
    "path",
    [
        *("/admin", "/admin/", "/ADMIN", "//admin", "/./admin", "/x/../admin", "/%61dmin", "/%2561dmin"),
        *("/x/%2e%2e/admin", "/x/..%2fadmin", "/x\\..\\admin", "/x/..;/admin", "/admin;v=1"),
        *("/admin%00.png", "/x//../admin"),
    ],
)
def test_a_denied_path_is_denied_however_it_is_spelled(path):
    assert policy("a.test", "deny a.test /admin").decide(request(f"GET a.test{path}")).verdict == "deny"


@pytest.mark.parametrize(
    ("path", "verdict"),
    [
        *((path, "allow") for path in ("/pub/", "/pub/a.tgz", "/pub/@a%2fb", "/pub/a%20b", "/pub/.x?/../")),
        *((path, "deny") for path in ("/pub/../x", "/pub/%2e%2e/x", "/pub/..%5cx", "/pub/..;/x", "/PUB/a")),
    ],
)
def test_an_allowed_path_cannot_be_left(path, verdict):
    assert policy("a.test /pub/*").decide(request(f"GET a.test{path}")).verdict == verdict


def test_a_method_override_counts_as_that_method_too():
    assert policy("a.test", "deny a.test DELETE").decide(request("POST a.test", ["DELETE"])).verdict == "deny"
    assert policy("a.test GET").decide(request("GET a.test", ["PUT"])).verdict == "deny"


@pytest.mark.parametrize(
    ("lines", "hidden"),
    [
        (["tunnel github.com"], "the push gate"),
        (["tcp github.com:22"], "the push gate"),
        (["tunnel anthropic.com"], "the model API's limits"),
        (["tunnel *.secret.test"], "the secret TOKEN"),
        (["tunnel a.test", "deny x.a.test POST"], "`deny x.a.test POST` (f:2)"),
        (["tcp x.a.test:443", "*.a.test GET"], "`*.a.test GET` (f:2)"),
    ],
)
def test_an_opaque_rule_may_hide_nothing(lines, hidden):
    with pytest.raises(RuleError) as error:
        policy(*lines, bindings={"TOKEN": ["api.secret.test"]})
    assert f"`{lines[0]}` (f:1) would hide" in str(error.value)
    assert hidden in str(error.value)


def test_an_opaque_rule_beside_others_is_fine():
    rules = policy("tunnel =a.test", "*.a.test GET", "tcp db.a.test:5432", "deny =a.test:80")
    assert [rules.decide_connection("a.test", port).verdict for port in (443, 80)] == ["allow", "deny"]
    assert rules.extra_ports("db.a.test") == {5432}


def joined(*choices):
    return st.tuples(*map(st.sampled_from, choices)).map("".join)


_NAMES = ["a.test", "x.a.test", "y.x.a.test", "b.test"]
places = joined(
    ["", "=", "*."], _NAMES, ["", ":443", ":8443"], ["", " GET", " PUT,POST"], ["", " /p", " /p/*"]
)
lines = st.lists(st.tuples(st.sampled_from(["", "ask ", "deny "]), places).map("".join), max_size=6)
requests = joined(["GET ", "PUT "], _NAMES, ["", ":80", ":8443"], ["/", "/p", "/p/q", "/p/../q", "/P"]).map(
    request
)
_REACH = {"deny": 0, "ask": 1, "allow": 2}


@given(lines, requests, st.randoms())
def test_the_order_of_rules_means_nothing(lines, sent, random):
    assert (
        policy(*lines).decide(sent).verdict == policy(*random.sample(lines, len(lines))).decide(sent).verdict
    )


@given(lines, places, requests)
def test_a_deny_never_widens_and_an_allow_never_narrows(lines, added, sent):
    def reach(*more):
        return _REACH[policy(*lines, *more).decide(sent).verdict]

    assert reach(f"deny {added}") <= reach() <= reach(added)


@given(lines, requests)
def test_the_suggested_rule_fixes_the_refusal(lines, sent):
    decision = policy(*lines).decide(sent)
    fixed = policy(*lines, decision.missing_rule).decide(sent) if decision.missing_rule else decision
    assert fixed.verdict != "deny" or fixed.reason.startswith("denied by")


@given(lines, requests)
def test_an_allowed_request_has_an_allowed_connection(lines, sent):
    rules = policy(*lines)
    assert (
        rules.decide(sent).verdict != "allow"
        or rules.decide_connection(sent.domain, sent.port).verdict == "allow"
    )
