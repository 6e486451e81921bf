"""Both real agents, calling a remote and a stdio server that they were never told how to find."""

import hashlib
import json
import re

import pexpect

from tests.lab.agents import each_agent, on_terminal
from tests.lab.logs import told
from tests.lab.mcp_servers import TOKEN
from tests.lab.model import Say, Tool, Use
from tests.lab.waiting import wait_until

# Each agent keeps MCP tools out of the prompt until the model looks for them.
FIND_TOOLS = {
    "claude": Use("ToolSearch", {"query": "mcp", "max_results": 50}),
    "codex": Use("exec", "text(ALL_TOOLS.map(tool => tool.name).join(' '))"),
}


@each_agent
def test_an_agent_uses_the_allowed_tools_reads_each_refusal_and_cites_its_calls(box, tracker, model, agent):
    def summary():
        """The model cites only what the agent showed it."""
        found, failed, empty, refused, noted = (
            re.search(r"\[sc:\d+\]", result)[0] for result in model.calls[-1].results[:5]
        )
        yield f"There are two bugs {found}. Both are old {failed}. None is new {empty}.\n\n"
        yield f"- Payroll is clean {refused}\n- The notes agree {noted}\n- Tests pass\n- So do I [sc:999999]"

    reply = Say()
    reply.pieces = summary()
    searches = [{}, {"text": "fail"}, {"text": "nothing"}, {"project": "payroll"}]
    steps = [Tool("tracker", "search", {"project": "shop"} | each) for each in searches]
    note = Tool("notes", "shell", {"script": "hostname; curl -s https://wiki.test"})
    model.on("look into it", *steps, note, FIND_TOOLS[agent], reply)
    said = box.laptop.sc("prompt", "--agent", agent, "--new", "look into it").stdout

    news = box.news()
    calls = [record for record in news if record["kind"] == "tool"]
    assert [(each["server"], each["tool"], each["verdict"]) for each in calls] == [
        *[("tracker", "search", "allow")] * 3,
        ("tracker", "search", "deny"),
        ("notes", "shell", "allow"),
    ]
    assert calls[0]["arguments_sha256"] == hashlib.sha256(b'{"project":"shop"}').hexdigest()
    outcomes = {each["call"]: each["outcome"] for each in news if each["kind"] == "tool_result"}
    assert [outcomes.get(each["id"]) for each in calls] == ["ok", "error", "empty", None, "ok"]
    assert tracker.ran == ["search"] * 3

    texts = ["Two bugs in shop.", "The index is down.", "", "`project` of search must be one", "mcp-server"]
    for result, call, words in zip(model.calls[-1].results[:5], calls, texts, strict=True):
        assert words in result and f"[sc:{call['id']}]" in result
    shown = model.calls[-1].context + str(model.calls[-1].body)
    assert "mcp__tracker__close_issue" in shown and "mcp__notes__crash" in shown
    assert not [word for word in ("delete_project", "__erase", TOKEN) if word in shown]
    assert [each for each in news if each["verdict"] == "deny"] == [calls[3]]
    check_report(json.loads(box.laptop.sc("report", "--json", "--claims", "-", stdin=said).stdout))


def check_report(report):
    expected = {
        "There are two bugs.": (True, r"`tracker/search` \(arguments `\w{12}`\) succeeded"),
        "Both are old.": (False, "ended in an error"),
        "None is new.": (False, "came back empty"),
        "Payroll is clean": (False, "was refused: .*`project`"),
        "The notes agree": (True, "`notes/shell` .* succeeded"),
        "Tests pass": (False, "It cites nothing"),
        "So do I": (False, "There is no record 999999"),
    }
    claims = {line["text"]: line for line in report["sections"]["claims"]["lines"]}
    assert list(claims) == list(expected)
    for text, (supported, source) in expected.items():
        assert claims[text]["supported"] == supported and re.search(source, claims[text]["footnote"])
    assert any(re.match("tracker/search .* came back empty", gap) for gap in told(report, "gaps"))
    assert any(line.startswith("wiki.test (from the MCP server notes)") for line in told(report, "reached"))
    assert any(line.startswith("TRACKER_TOKEN sent to `tracker.test`") for line in told(report, "secrets"))


@each_agent
def test_an_agents_own_interface_has_the_servers_too(box, tracker, model, agent):
    def wait_for(text):
        def shown():
            terminal.expect([pexpect.TIMEOUT], timeout=0.05)
            return text in box.run(f"tmux -L sandcastle-{agent} capture-pane -p", check=False)

        wait_until(shown, repr(text))

    search, greet = (
        Tool("tracker", "search", {"project": "shop"}),
        Tool("notes", "shell", {"script": "echo hi"}),
    )
    model.on("find bugs", search, greet, Say("Found them."))
    with on_terminal(box.laptop, agent) as terminal:
        wait_for({"claude": "bypass permissions on", "codex": "/workspace"}[agent])
        terminal.send("find bugs")
        wait_for("find bugs")
        terminal.send("\r")
        wait_for("Found them.")
    box.run(f"tmux -L sandcastle-{agent} kill-server")
    assert tracker.ran == ["search"]
    assert [each["outcome"] for each in box.news() if each["kind"] == "tool_result"] == ["ok", "ok"]
