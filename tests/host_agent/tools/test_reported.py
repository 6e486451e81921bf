"""From a real agent's calls to real MCP servers, to `sc report --claims` on what it then says."""

import json
import re

from tests.lab.agents import each_agent
from tests.lab.logs import told
from tests.lab.model import Say, Tool


@each_agent
def test_an_agents_claims_are_checked_against_its_calls(box, tracker, model, agent):
    def summary():
        """The model cites only what the agent showed it."""
        found, failed, empty, refused, noted = (
            re.search(r"\[sc:\d+\]", result)[0] for result in model.calls[-1].results
        )
        yield f"There are two bugs {found}. Both are old {failed}. None is new {empty}.\n\n"
        yield f"- Payroll is clean {refused}\n- The notes agree {noted}\n- Tests pass\n- So do I [sc:999999]"

    reply = Say()
    reply.pieces = summary()
    searches = [{"text": ""}, {"text": "fail"}, {"text": "nothing"}, {"project": "payroll"}]
    steps = [Tool("tracker", "search", {"project": "shop"} | each) for each in searches]
    model.on("sum it up", *steps, Tool("notes", "shell", {"script": "curl -s https://wiki.test"}), reply)
    said = box.laptop.sc("prompt", "--agent", agent, "--new", "sum it up").stdout
    report = json.loads(box.laptop.sc("report", "--json", "--claims", "-", stdin=said).stdout)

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
    assert tracker.ran == ["search"] * 3
    assert any(re.match("tracker/search .* came back empty", gap) for gap in told(report, "gaps"))
    assert any(line.startswith("wiki.test (from the MCP server notes)") for line in told(report, "reached"))
    assert any(line.startswith("TRACKER_TOKEN sent to `tracker.test`") for line in told(report, "secrets"))
