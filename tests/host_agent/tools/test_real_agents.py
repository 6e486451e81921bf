"""Both real agents, calling a remote and a stdio server that they were never told how to find."""

import hashlib

import pexpect

from tests.lab.agents import each_agent, on_terminal
from tests.lab.mcp_servers import TOKEN
from tests.lab.model import Say, Tool, Use
from tests.lab.waiting import wait_until

# Each agent keeps MCP tools out of the prompt until the model looks for them.
FIND_TOOLS = {
    "claude": Use("ToolSearch", {"query": "mcp", "max_results": 50}),
    "codex": Use("exec", "text(ALL_TOOLS.map(tool => tool.name).join(' '))"),
}


@each_agent
def test_an_agent_uses_the_allowed_tools_and_reads_each_refusal(box, tracker, model, agent):
    model.on(
        "look into it",
        Tool("tracker", "search", {"project": "shop"}),
        Tool("tracker", "search", {"project": "payroll"}),
        Tool("tracker", "search", {"project": "shop", "text": "fail"}),
        Tool("notes", "shell", {"script": "hostname"}),
        FIND_TOOLS[agent],
        Say("Looked."),
    )
    assert "Looked." in box.laptop.sc("prompt", "--agent", agent, "--new", "look into it").stdout

    news = box.news()
    calls = [record for record in news if record["kind"] == "tool"]
    assert [(each["server"], each["tool"], each["verdict"]) for each in calls] == [
        ("tracker", "search", "allow"),
        ("tracker", "search", "deny"),
        ("tracker", "search", "allow"),
        ("notes", "shell", "allow"),
    ]
    assert calls[0]["arguments_sha256"] == hashlib.sha256(b'{"project":"shop"}').hexdigest()
    outcomes = {each["call"]: each["outcome"] for each in news if each["kind"] == "tool_result"}
    assert [outcomes.get(each["id"]) for each in calls] == ["ok", None, "error", "ok"]
    assert tracker.ran == ["search", "search"]

    told = ["Two bugs in shop.", "`project` of search must be one of", "The index is down.", "mcp-server"]
    for result, call, words in zip(model.calls[-1].results[:4], calls, told, strict=True):
        assert words in result and f"[sc:{call['id']}]" in result
    shown = model.calls[-1].context + str(model.calls[-1].body)
    assert "mcp__tracker__close_issue" in shown and "mcp__notes__crash" in shown
    assert not [word for word in ("delete_project", "__erase", TOKEN) if word in shown]
    assert [each for each in news if each["verdict"] == "deny"] == [calls[1]]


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
