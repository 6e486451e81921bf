import pytest

from sandcastle.base.errors import SandcastleError
from tests.lab.logs import Log, busy_log, told


def test_every_kind_of_record_has_its_line_and_its_footnote():
    report = busy_log().report().as_json()
    assert {section: told(report, section) for section in report["sections"]} == {
        "commits": {"bbbbbbb words": "27"},
        "files": {"words 3 added, 1 removed": "27", "logo.png binary": "27"},
        "pushes": {
            "sc/box 1 attempt at `github.com/acme/shop.git`, 1 succeeded": "21-22",
            "words 1 attempt refused: only its own branch": "23",
        },
        "reached": {
            "a.test 2 requests": "2-3",
            "api.anthropic.com 2 requests": "17,19",
            "pinned.test:8443 1 connection": "6",
            "github.com 1 request": "21",
            "s3.amazonaws.com 1 request": "24",
        },
        "refused": {"evil.test refused once: words is not on the allowlist": "5"},
        "secrets": {"TOKEN sent to `a.test` in 2 requests": "2-3"},
        "approvals": {"DELETE a.test/words asked once: the user said yes": "7-8"},
        "tools": {
            "tracker/words 4 calls, 1 succeeded": "9-15",
            "tracker/delete 1 call refused: it is not listed": "16",
        },
        "aws": {"s3:words 1 call as `dev` in account `123456789012`": "24"},
        "cost": {
            "words 2 calls, 2,000 tokens in and 100 out, $0.50": "17-20",
            "Its share of the host: $1.50": "26",
        },
        "policy": {
            "Started with 2 rules and 1 secret": "1",
            "Added `c.test`; changed `agents.web_search` (true)": "25",
        },
        "gaps": {
            "tracker/words 1 tool call ended in an error": "11-12",
            "tracker/words 1 tool call came back empty": "13-14",
            "tracker/words 1 tool call left no outcome in the log": "15",
            "pinned.test:8443 1 connection tunnelled, so the content is unseen": "6",
            "a.test 1 request failed: the server answered with status 500": "3-4",
        },
    }
    assert report["summary"][0]["text"] == (
        "1 commit, 2 files changed, 5 domains reached, 1 request refused, 1 secret used, 4 tool calls, "
        "1 AWS call, $2.00 at list prices, 5 gaps"
    )


def gaps(log, has_clone=False, **options):
    return told(log.report(has_clone=has_clone, **options).as_json(), "gaps")


def test_what_the_log_itself_lacks_is_a_gap():
    log = Log()
    log.add("request", "a.test", unwritten=3)
    log.add("request", "edited.test")
    log.add("approval", "a.test", "ask", method="GET", path="/")
    log.add("teleport")
    log.add("tool_result")
    log.add("log", "", "deny", "the audit log has reached 1 MB")
    log.lines[1] = log.lines[1].replace(b"edited", b"honest")
    assert gaps(log, has_clone=True, is_current=False) == {
        "The log fails its check: record 2 does not follow from those before it: it was edited": "",
        "The log could not be written for a while, and lacks 3 records": "1",
        "This version cannot report records of the kind `teleport`": "4",
        "Records of the kind `tool_result` lack what they should hold": "5",
        "The audit log has reached 1 MB": "6",
        "The host's latest records could not be fetched, so any later ones are not here": "6",
        "The log has no account of commits or changed files": "",
        "GET a.test/ was held, and the log has no answer": "3",
    }
    assert "honest" not in str(log.report().as_json())


def test_a_cost_that_is_a_guess_is_a_gap():
    log = Log()
    call = log.add("model", "m.test", model="new")
    log.add("model_result", "m.test", call=call, model="new", outcome="aborted", dollars=1, unpriced=True)
    log.add("model", "m.test", model="new")
    assert gaps(log) == {
        "new 1 model call ended with no count of tokens, so the cost is an estimate": "1-2",
        "new 1 model call left no outcome in the log": "3",
        "new has no known price, so its cost is an estimate": "2",
    }


def test_a_domain_that_never_answered_was_not_reached():
    log = Log()
    log.add(
        "connection", "down.test", "deny", "it could not be reached", call=log.add("request", "down.test")
    )
    report = log.report().as_json()
    assert told(report, "reached") == told(report, "refused") == {}
    assert gaps(log) == {"down.test 1 request failed: it could not be reached": "1-2"}


def test_a_domain_whose_reply_was_withheld_was_reached():
    log = Log()
    call = log.add("request", "a.test", method="POST")
    log.add("connection", "a.test", "deny", "its reply cannot be checked", call=call, method="POST")
    assert told(log.report().as_json(), "reached") == {"a.test 1 request": "1"}


def test_a_held_tool_call_is_named_by_its_tool():
    log = Log()
    asked = log.add("approval", "mcp.test", "ask", server="tracker", tool="close")
    log.add("answer", "mcp.test", "ask", "the user said no", call=asked)
    assert told(log.report().as_json(), "approvals") == {"tracker/close asked once: the user said no": "1-2"}


def test_an_account_that_is_stale_cut_short_or_withheld_is_a_gap():
    log = Log()
    log.add("changes", branch="sc/box", base="a" * 40, more_files=5)
    log.add("request", "a.test")
    unnamed = {"The log counts 5 more files, unnamed": "1"}
    assert gaps(log) == unnamed | {"The sandbox went on after its last account of commits and files": "2"}
    log.add("changes", branch="sc/box", base="a" * 40, error="no git")
    assert gaps(log) == unnamed | {"The sandbox gave no account of its commits and files: no git": "3"}


def test_a_resumed_sandbox_reports_only_what_changed_while_it_was_stopped():
    log = Log()
    for rules, secrets in [("ab", "KL"), ("ab", "KL"), ("bc", "K")]:
        log.add("policy", afresh=True, added=list(rules), changed_secrets={name: ["b"] for name in secrets})
    assert told(log.report().as_json(), "policy") == {
        "Started with 2 rules and 2 secrets": "1",
        "Added `c`; removed `a`; removed the secret `L`": "3",
    }


def test_a_stdio_servers_policy_and_traffic_are_told_from_the_sandboxs():
    log = Log()
    log.add("policy", afresh=True, added=["a.test", "b.test"])
    log.add("policy", afresh=True, added=["wiki.test"], from_server="notes")
    log.add("request", "wiki.test", from_server="notes")
    log.add("request", "mcp.sandcastle.internal", server="notes")
    log.add("connection", "mcp.sandcastle.internal", "deny", "it exited It said: x", from_server="notes")
    report = log.report().as_json()
    assert (gaps(log), told(report, "refused")) == ({"notes it exited": "5"}, {})
    assert told(report, "policy") == {
        "Started with 2 rules and 0 secrets": "1",
        "The MCP server `notes`: started with 1 rule and 0 secrets": "2",
    }
    assert told(report, "reached") == {"wiki.test (from the MCP server notes) 1 request": "3"}


def test_a_flood_stays_short_and_every_record_is_still_accounted_for():
    log = Log()
    for number in range(10_000):
        log.add("request", "a.test")
        log.add("request", f"{number}.test", "deny")
    report = log.report().as_json()
    [reached], refused = (report["sections"][key]["lines"] for key in ("reached", "refused"))
    assert reached["footnote"] == (
        "Records 1, 3, 5, 7, 9, …, 19999 (10,000 in all); 2026-03-04 10:00:01 to 15:33:19 UTC."
    )
    assert (len(refused), refused[-1]["text"]) == (201, "And 9,800 more lines, whose records `sc log` shows")
    assert [int(each) for line in refused for each in line["records"].split(",")] == list(range(2, 20_001, 2))


def test_a_newer_log_is_refused():
    log = Log()
    log.add("request", format=2)
    with pytest.raises(SandcastleError, match="newer sandcastle"):
        log.report()
