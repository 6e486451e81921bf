"""What the real agents put to the user, in every face, and across a stop."""

import json
import shlex

import pexpect

from sandcastle import Sandbox
from tests.lab.agents import crash_host_agent, each_agent, on_terminal
from tests.lab.model import Ask, Run, Say, Use, WritePlan
from tests.lab.sc_mcp import YES, connected
from tests.lab.tui import piloted, using

ENTER, PROPOSE = Use("EnterPlanMode", {}), Use("ExitPlanMode", {})
LONG_PLAN = "# Plan\n\n" + "".join(f"- Step {number} of the work.\n" for number in range(800))
RESUMED = "You were cut off"


def waits(laptop, *arguments):
    result = laptop.sc(*arguments, check=False)
    assert result.returncode == 3, result.stderr
    return result.stderr


def exists(laptop, path):
    return laptop.inside(f"[ ! -e {path} ] || echo yes") == "yes\n"


def test_a_plan_waits_for_the_user_in_every_face(keyed_box, model, monkeypatch):
    model.on("plan", ENTER, WritePlan(LONG_PLAN), PROPOSE, PROPOSE, Run("touch built"), Say("Built."))
    assert LONG_PLAN in waits(keyed_box, "prompt", "--agent", "claude", "--new", "plan it")
    assert LONG_PLAN in waits(keyed_box, "wait")
    monkeypatch.setenv("HOME", str(keyed_box.home))
    monkeypatch.chdir(keyed_box.repo)
    reply = Sandbox.get("box").wait()
    assert reply.outcome == "waiting" and LONG_PLAN in reply.reason

    waits(keyed_box, "prompt", "leave out step 7")
    told = model.calls[-1].results[-1]
    assert "did not approve" in told and "leave out step 7" in told

    with connected(keyed_box) as call:
        assert LONG_PLAN in call("wait", sandbox="box")["reason"]
        assert "did not confirm" in call.refused("prompt", sandbox="box", text="approve")
        assert LONG_PLAN in call.questions[0] and not exists(keyed_box, "built")
        call.answer = YES
        assert call("prompt", sandbox="box", text="approve", wait_seconds=300)["text"] == "Built."
    assert "approved your plan" in model.calls[-1].results[-2] and exists(keyed_box, "built")


def test_only_the_projects_rules_and_hooks_hold_up_a_command(keyed_box, model):
    verdict = json.dumps({"hookSpecificOutput": {"hookEventName": "PreToolUse", "permissionDecision": "ask"}})
    hook = {"type": "command", "command": f"if grep -q hooked; then echo '{verdict}'; fi"}
    settings = {
        "permissions": {"ask": ["Bash(touch ruled:*)"]},
        "hooks": {"PreToolUse": [{"matcher": "Bash", "hooks": [hook]}]},
    }
    keyed_box.inside(f"mkdir -p .claude; echo {shlex.quote(json.dumps(settings))} > .claude/settings.json")
    keyed_box.inside("mkdir a b c; touch a/file b/file c/file")
    routine = [
        "cd /workspace/a && rm -rf *",
        "cd /workspace",
        "touch made; cd b && rm -rf *",
        "cd /workspace",
    ]
    held = ["touch ruled", "touch ruled; cd c && rm -rf *", "cd c && rm -rf * && touch ruled"]
    held += ["touch hooked", "cd c && rm -rf * # hooked"]
    model.on("clean", *map(Run, routine + held), Say("Cleaned."))
    try:
        assert held[0] in waits(keyed_box, "prompt", "--agent", "claude", "--new", "clean")
        for command in held[1:]:
            assert f"asks:\n\n{command}\n" in waits(keyed_box, "prompt", "no")
        assert keyed_box.sc("prompt", "no").stdout == "Cleaned.\n"
    finally:
        keyed_box.inside("rm .claude/settings.json")
    assert keyed_box.inside("find a b c -type f") == "c/file\n"
    assert not exists(keyed_box, "ruled") and not exists(keyed_box, "hooked")


def test_a_change_made_while_planning_waits_for_the_user(keyed_box, model):
    keyed_box.inside("mkdir -p kept; touch kept/file")
    model.on("tidy", ENTER, Run("cd kept && rm -rf *"), Run("touch /workspace/early"), Say("Tidied."))
    assert "cd kept && rm -rf *" in waits(keyed_box, "prompt", "--agent", "claude", "--new", "tidy")
    assert "touch /workspace/early" in waits(keyed_box, "prompt", "no")
    assert exists(keyed_box, "kept/file") and not exists(keyed_box, "early")
    with on_terminal(keyed_box, "wait") as terminal:
        terminal.expect("what to change")
        terminal.sendline("1")
        terminal.expect("Tidied.")
        terminal.expect(pexpect.EOF)
    assert exists(keyed_box, "early")


def test_a_question_that_codex_asks_without_waiting_is_shown(keyed_box, model):
    asked = {"questions": [{"title": "Which colour?", "options": ["crimson", "teal"]}]}
    model.on("paint", Use("request_user_input_async", asked), Say("Meanwhile, primed."))
    shown = keyed_box.sc("prompt", "--agent", "codex", "--new", "paint").stdout
    assert "Which colour?" in shown and "teal" in shown, model.calls[-1].results


@each_agent
def test_a_question_outlives_a_stop_a_kill_and_a_crash(keyed_box, model, agent):
    model.on("paint", Ask("Which colour?", ("red", "blue")))
    model.on(RESUMED, Ask("Which finish?", ("matt", "gloss")))
    waits(keyed_box, "prompt", "--agent", agent, "--new", "paint")
    keyed_box.sc("stop")
    shown = waits(keyed_box, "wait")
    assert "Which colour?\n  1. red" in shown and "sc start -d box" in shown and "Interrupted" not in shown
    keyed_box.start("box")
    assert "Which finish?" in waits(keyed_box, "prompt", "green")
    assert model.calls[-1].prompts[0] == "paint"
    assert "Which colour?\nThe user answered: green" in model.calls[-1].prompt

    keyed_box.inside(f"pkill -x {agent}; while pgrep -x {agent}; do sleep .05; done")
    crash_host_agent(keyed_box)
    assert "Which finish?" in waits(keyed_box, "wait")
    model.on(RESUMED, Say("Painted."))
    assert keyed_box.sc("prompt", "satin").stdout == "Painted.\n"
    assert "satin" in model.calls[-1].prompt and "green" not in model.calls[-1].prompt


@piloted
async def test_the_chat_shows_a_stopped_sandboxs_plan_and_it_is_approved_after_a_resume(keyed_box, model):
    model.on("plan", ENTER, WritePlan("# Plan\n\n- Build the **wall**.\n"), PROPOSE)
    model.on(RESUMED, Run("touch wall"), Say("It stands."))
    waits(keyed_box, "prompt", "--agent", "claude", "--new", "plan it")
    keyed_box.sc("stop")
    async with using(keyed_box) as user:
        await user.sees("Build the wall.", "Approve this plan?", "Start the sandbox to answer")
        keyed_box.start("box")
        user.app.sandboxes.selected.connection.refresh_status()
        await user.sees("needs you")
        await user.press("f1", "enter")
        assert user.app.sandboxes.selected.chat.question  # Enter alone approves nothing
        await user.press("down", "enter")
        await user.sees("It stands.", "Build the wall.", "finished")
    assert "approved your plan" in model.calls[-1].prompt and exists(keyed_box, "wall")


def test_changes_to_a_plan_after_a_resume_approve_nothing(keyed_box, model):
    model.on("plan", ENTER, WritePlan("Build a fence."), PROPOSE)
    model.on(RESUMED, Run("touch fence"), PROPOSE, Run("touch hedge"), Say("Planted."))
    waits(keyed_box, "prompt", "--agent", "claude", "--new", "plan it")
    keyed_box.sc("stop")
    keyed_box.start("box")
    result = keyed_box.sc("prompt", "--json", "make it a hedge", check=False)
    last = json.loads(result.stdout.splitlines()[-1])
    assert "make it a hedge" in model.calls[-1].prompt and not exists(keyed_box, "fence")
    assert last["questions"][0]["kind"] == "permission"  # it is still only planning
    assert "Approve this plan?" in waits(keyed_box, "prompt", "no")
    assert keyed_box.sc("prompt", "approve").stdout == "Planted.\n" and exists(keyed_box, "hedge")
