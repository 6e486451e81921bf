"""The pinned agents' own models have prices, and every view shows the same cost."""

import json
import threading

import pytest

from host_agent.catalog.providers.anthropic import MESSAGES
from host_agent.gates.budget.prices import Prices
from sandcastle import Sandbox
from sandcastle.agents.conversations import Agents
from sandcastle.base.reporter import Reporter
from sandcastle.state import records
from tests.lab.agents import crash_host_agent, each_agent
from tests.lab.model import Run, Say, ScriptedModel, Use, give_keys
from tests.lab.sc_mcp import connected
from tests.lab.tui import piloted, using
from tests.lab.waiting import wait_until


@each_agent
def test_every_model_that_a_pinned_agent_offers_has_a_listed_price(keyed_box, model, agent, monkeypatch):
    """If a new pin fails this, upgrade genai-prices with it."""
    keyed_box.sc("prompt", "--agent", agent, "--new", "with the default model")
    monkeypatch.setenv("HOME", str(keyed_box.home))
    offered = Agents(records.load_all()[0], Reporter()).conversations().conversations[-1].models
    assert offered
    if agent == "claude":  # it offers aliases, and only a call shows what each stands for
        for alias in offered:
            keyed_box.sc("prompt", "--model", alias, "hello")
        offered = []
    for name in {*offered, *(call.body["model"] for call in model.calls)}:
        assert Prices(MESSAGES, None).of_tokens(name, 1, 1).priced, f"{name} has no listed price"


def test_the_default_models_price_is_the_one_that_claude_code_gives(keyed_box, model):
    model.more_usage = {"cache_read_input_tokens": 70_000, "cache_creation_input_tokens": 3000}
    before = keyed_box.status()["model_cost"]
    own = json.loads(keyed_box.inside("claude -p hello --output-format json"))["total_cost_usd"]
    assert own > 0 and keyed_box.status()["model_cost"] - before == pytest.approx(own, abs=0.0001)


@piloted
async def test_every_view_shows_the_same_cost(laptop, world, monkeypatch):
    model = ScriptedModel(world, input_tokens=30_000, output_tokens=500)  # $0.13 a call
    helper = Use("Agent", {"description": "d", "prompt": "help me", "run_in_background": False})
    model.on("work", Run("true"), helper, Say("Worked."))
    give_keys(laptop)
    laptop.start("box")
    assert "Done (122,000 tokens, $0.52)" in laptop.sc("prompt", "--agent", "claude", "work").stderr
    for command in (["wait"], ["ls"], ["status"], ["report"]):
        shown = laptop.sc(*command)
        assert "$0.52" in shown.stdout + shown.stderr, command
    monkeypatch.setenv("HOME", str(laptop.home))
    monkeypatch.chdir(laptop.repo)
    box = Sandbox.get("box")
    assert box.wait().cost == box.status()["cost"] == 0.52
    with connected(laptop) as call:
        assert call("wait", sandbox="box")["cost"] == call("costs")["total"] == 0.52
    async with using(laptop) as user:
        await user.sees("~$0.52", "122.0k tokens · $0.52")

    spawn = {"task_name": "aide", "message": "help me"}
    model.on("delegate", Use("spawn_agent", spawn, "collaboration"), Use("wait_agent", {}, "collaboration"))
    model.calls.clear()
    reply = box.prompt("delegate", agent="codex")
    assert (
        len(
            {
                call.body["prompt_cache_key"] + str(call.body["client_metadata"]["thread_id"])
                for call in model.calls
            }
        )
        == 2
    )
    assert [call.prompt for call in model.calls].count("help me") == 1
    assert reply.tokens == 30_500 * len(model.calls) == 122_000
    assert box.status()["cost"] == pytest.approx(0.52 + reply.cost)

    model.on("ramble", Say("Well", threading.Event()))
    box.prompt("ramble", agent="claude", timeout=0)
    wait_until(lambda: model.calls[-1].prompt == "ramble", "the call to begin")
    model.on("ramble", Say("Enough."))
    crash_host_agent(laptop)
    box.wait()
    cost = box.status()["cost"]
    assert cost > 2 and f"${cost:.2f} at list prices" in laptop.sc("report").stdout
