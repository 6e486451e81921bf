"""The air-gapped set-up, with the very files that its page gives."""

import re

from tests.lab.mcp_servers import TOKEN, Tracker
from tests.lab.model import Run, Say, ScriptedModel, Tool
from tests.lab.supplies import CHECKOUT

INSIDE = {"models.corp.example", "tracker.corp.example", "python.lab.test"}
OUTSIDE = ("api.anthropic.com", "api.openai.com", "github.com", "raw.githubusercontent.com", "example.com")


def test_an_air_gapped_sandbox_works_with_no_outside_connection_or_query(laptop, world):
    section = (CHECKOUT / "docs/mcp-tools.md").read_text().partition("## The air-gapped set-up")[2]
    tables, allowlist = re.findall(r"```\w*\n(.*?)```", section, re.S)[:2]
    laptop.configure(tables=tables[tables.index("[agents.") :])
    laptop.write(".sc/allowlist.txt", allowlist)
    laptop.sc("secret", "set", "TRACKER_TOKEN", "--domain", "tracker.corp.example", stdin=TOKEN)
    model = ScriptedModel(world, domains=("models.corp.example",), keys={"no-key-is-needed"})
    tracker = Tracker(world, json_response=True)
    world.sites["tracker.corp.example"] = tracker.site
    try:
        laptop.start("box")
        model.on("triage", Tool("tracker", "search", {"project": "shop"}), Run("git status"), Say("Triaged."))
        for agent in ("claude", "codex"):
            assert "Triaged." in laptop.sc("prompt", "--agent", agent, "triage").stdout
            assert "Two bugs" in model.calls[-1].results[0]
    finally:
        tracker.close()
    assert laptop.log("--denied") == []

    rules = laptop.sc("policy", "show").stdout
    baseline = {name.replace("*", "any") for name in re.findall(r"^=?(\S+).*baseline$", rules, re.M)}
    assert len(baseline) >= 7
    for domain in baseline | set(OUTSIDE):
        tries = f"for o in -XGET -XPUT -XPOST --noproxy\\ {domain}; do curl -s $o https://{domain}/; done"
        assert laptop.inside(tries).count("sandcastle refused") == 4
    laptop.sc("stop", "box")
    assert {"models.corp.example", "tracker.corp.example"} <= set(world.queries) <= INSIDE
    assert {seen.domain for seen in world.requests} <= INSIDE
