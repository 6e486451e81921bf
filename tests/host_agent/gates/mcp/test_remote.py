import json
import shlex

import pytest

from tests.lab.agents import crash_host_agent
from tests.lab.mcp_by_hand import answer_in, call, curl, message, text_of
from tests.lab.mcp_servers import TOKEN
from tests.lab.waiting import wait_until

URL = "https://tracker.test/mcp"
SEARCH = message("tools/call", name="search", arguments={"project": "shop"})
DELETE = message("tools/call", name="delete_project")


def ask(box, method, **params):
    return answer_in(box.run(curl(URL, message(method, **params))))


def test_denied_tools_are_unlisted_and_never_run(box, tracker, world):
    listed = [tool["name"] for tool in ask(box, "tools/list")["result"]["tools"]]
    assert listed == ["search", "abilities", "close_issue", "resume"]
    assert "Only people delete projects" in call(box, URL, "delete_project")
    assert "not in the policy" in call(box, URL, "export")
    assert [each["method"] for each in tracker.received] == ["tools/list"]
    assert world.seen("tracker.test")[-1].headers["authorization"] == f"Bearer {TOKEN}"


def test_an_empty_result_and_an_unreachable_server_are_logged_as_such(box, tracker, world):
    call(box, URL, "search", project="shop", text="nothing")
    world.addresses["tracker.test"] = []
    assert "could not be resolved" in call(box, URL, "search", project="shop")
    records = box.laptop.log()[::-1]
    assert [each["outcome"] for each in records if each["kind"] == "tool_result"][:2] == ["aborted", "empty"]


def posted(body, *options):
    return (
        f"{body} | curl -sS -H 'content-type: application/json' {shlex.join(options)} --data-binary @- {URL}"
    )


PRINT_DELETE = f"printf %s {shlex.quote(json.dumps(DELETE))}"
TWO_NAMES = json.dumps(SEARCH).replace('"arguments"', '"name": "delete_project", "arguments"')


@pytest.mark.parametrize(
    ("command", "reason"),
    [
        *(
            (curl(url, DELETE, "--path-as-is"), "reached only at https://tracker.test/mcp")
            for url in (
                f"{URL}/",
                f"{URL}?all=1",
                "https://tracker.test/x/../mcp",
                "https://tracker.test/api",
            )
        ),
        (curl("https://tracker.test:8443/mcp", DELETE), "8443"),
        (curl("http://tracker.test/mcp", DELETE), "reached only at"),
        (curl("http://tracker.test:443/mcp", SEARCH), "reached only at"),
        (curl(URL, DELETE, "-XPUT"), "only plain POST"),
        (curl(URL, DELETE, "-XGET"), "only a POST may carry"),
        (f"curl -sS -H 'upgrade: websocket' -H 'connection: upgrade' {URL}", "no WebSocket"),
        (posted(f"{PRINT_DELETE} | gzip", "-Hcontent-encoding: gzip"), "not be compressed"),
        (posted(f"{PRINT_DELETE} | iconv -t UTF-16"), "in UTF-8"),
        (posted(f"echo {shlex.quote(json.dumps([SEARCH, DELETE]))}"), "batches"),
        (posted(f"echo {shlex.quote(TWO_NAMES)}"), "no key given twice"),
        (posted(f"echo {shlex.quote(json.dumps(SEARCH))}", "-Hmcp-name: delete_project"), "disagrees"),
        (posted("head -c 5000000 /dev/zero"), "over 4 MB"),
    ],
    ids=lambda value: value[:25],
)
def test_no_other_way_reaches_the_server(box, tracker, world, command, reason):
    box.run(command, check=False)
    assert reason in " ".join(each["reason"] for each in box.news() if each["verdict"] == "deny")
    assert not world.seen("tracker.test")


def test_the_server_gets_only_what_was_judged(box, tracker, world):
    extra = ("-Hx-toolsets: all", "-Hauthorization: Bearer strangers", "-Htransfer-encoding: chunked")
    assert "Two bugs" in text_of(answer_in(box.run(curl(URL, SEARCH, *extra))))
    assert "x-toolsets" not in world.seen("tracker.test")[-1].headers
    assert call(box, URL, "abilities").startswith("{} [sc:")


def test_resources_and_prompts_are_closed_unless_listed(box, tracker):
    assert [each["uri"] for each in ask(box, "resources/list")["result"]["resources"]] == [
        "wiki://public/home"
    ]
    assert ask(box, "prompts/list")["result"]["prompts"] == []
    assert ask(box, "resources/read", uri="wiki://public/home")["result"]["contents"][0]["text"] == "Welcome."
    assert "not among" in ask(box, "resources/read", uri="wiki://private/pay")["error"]["message"]
    assert "not among" in ask(box, "prompts/get", name="triage")["error"]["message"]
    assert len(tracker.received) == 3


def test_the_user_decides_each_call_of_a_tool_that_asks(box, tracker):
    for choice, words, ran in (("deny", "the user said no", []), ("approve", "Did", ["close_issue"])):
        with box.spawn(curl(URL, message("tools/call", name="close_issue", arguments={"issue": 4}))) as held:
            listing = ("approvals", "ls", "--json")
            [question] = wait_until(lambda: json.loads(box.laptop.sc(*listing).stdout), "a question")  # noqa: B023
            assert question["request"] == 'tracker: close_issue {"issue": 4}'
            box.laptop.sc("approvals", choice, str(question["id"]))
            assert words in text_of(answer_in(held.result().stdout.decode()))
        assert tracker.ran == ran


def test_a_rate_limit_holds_under_parallel_calls_and_after_a_crash(box, tracker):
    resume = curl(URL, message("tools/call", name="resume"))
    output = box.run(f"for _ in $(seq 10); do {resume} & done; wait")
    assert (output.count("Did resume"), output.count("rate limit of 3 per hour")) == (3, 7)
    crash_host_agent(box.laptop)
    assert "rate limit of 3 per hour" in call(box, URL, "resume")
    assert tracker.ran == ["resume"] * 3


def test_a_wider_policy_needs_the_users_yes_and_then_reaches_the_running_sandbox(box, tracker):
    laptop, before = box.laptop, (box.laptop.repo / ".sc/tracker.json").read_text()
    laptop.write(".sc/tracker.json", before.replace('"abilities"', '"export": "allow", "abilities"'))
    assert ".sc/tracker.json" in laptop.start("box").stderr
    assert "not in the policy" in call(box, URL, "export")
    laptop.sc("policy", "apply")
    assert "Did export" in call(box, URL, "export")
    laptop.write(".sc/tracker.json", before)
    laptop.start("box")  # a narrowing needs no yes
    assert "not in the policy" in call(box, URL, "export")
    assert tracker.ran == ["export"]
    changes = [list(each["changed_settings"]) for each in laptop.log() if "changed_settings" in each]
    assert changes[-2:] == [["tools.tracker.policy.tools.export"]] * 2
