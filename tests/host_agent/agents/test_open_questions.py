"""Questions, plans and permissions, with the test in Claude Code's place."""

import json

import pytest

from tests.host_agent.agents.test_conversation import (
    ENDED,
    GREETED,
    STARTED,
    endings,
    events,
    hear,
    opened,
    prompts_sent,
)

SPEAKS = {"type": "stream_event", "event": {"type": "message_start", "message": {"id": "m"}}}
FAILED = ENDED | {"is_error": True}


def request(tool, given, name="r1"):
    asking = {"subtype": "can_use_tool", "tool_name": tool, "input": given}
    return {"type": "control_request", "request_id": name, "request": asking}


def cancel(name="r1"):
    return {"type": "control_cancel_request", "request_id": name}


COLOUR = request("AskUserQuestion", {"questions": [{"question": "Which colour?"}]})
PLAN = request("ExitPlanMode", {"plan": "Step. " * 50_000})
REMOVAL = request("Bash", {"command": "rm -rf /data"}, "r2")


def verdicts(conversation):
    sent = map(json.loads, conversation.state.run.outbox)
    replies = [each["response"] for each in sent if each["type"] == "control_response"]
    return [(each["request_id"], each["response"]["behavior"]) for each in replies]


def answer(conversation, text):
    conversation.answer(conversation.state.turn.asked.number, [text])


@pytest.fixture
def path(tmp_path):
    return tmp_path / "1.jsonl"


@pytest.fixture
def conversation(path):
    made = opened(path)
    made.prompt("one", None)
    hear(made, GREETED, STARTED)
    return made


@pytest.mark.parametrize(
    ("text", "verdict"),
    [
        ("Approve", "allow"),
        ("yes\n", "allow"),
        ("Reject", "deny"),
        ("yes, but skip step 2", "deny"),
        ("", "deny"),
    ],
)
def test_only_an_approval_lets_a_plan_go_ahead(conversation, text, verdict):
    hear(conversation, PLAN)
    assert not verdicts(conversation)
    assert conversation.state.turn.asked.questions[0].details == PLAN["request"]["input"]["plan"]
    answer(conversation, text)
    assert verdicts(conversation) == [("r1", verdict)]


def test_questions_that_come_together_are_put_one_by_one(conversation):
    hear(conversation, PLAN, REMOVAL)
    answer(conversation, "no")
    assert conversation.state.turn.asked.questions[0].details == "rm -rf /data"
    answer(conversation, "approve")
    assert verdicts(conversation) == [("r1", "deny"), ("r2", "allow")]


@pytest.mark.parametrize("end", ["stop", "power cut", "kill", "terminate"])
def test_a_question_and_the_messages_behind_it_outlive_the_agent(conversation, path, end):
    hear(conversation, COLOUR)
    conversation.prompt("two", None)
    if end == "stop":
        conversation.stop()
    if end in ("stop", "terminate"):
        hear(conversation, cancel(), FAILED)
    conversation.run_ended({"power cut": "", "kill": "137"}.get(end, "143"), "")

    resumed = opened(path)
    resumed.stop()  # and a second stop changes nothing
    assert resumed.state.describe(0).activity == "waiting" and not resumed.state.run and not endings(resumed)
    answer(resumed, "green")
    assert "--resume=session-1" in resumed.state.run.argv
    hear(resumed, GREETED, STARTED, SPEAKS, ENDED)
    told, queued = prompts_sent(resumed)
    assert "Which colour?" in told and "green" in told and queued == "two"
    assert endings(resumed) == [(1, "done")]


def test_an_answer_to_an_agent_whose_end_was_not_yet_noticed_is_sent_again_once(conversation):
    hear(conversation, COLOUR)
    answer(conversation, "green")
    conversation.run_ended("", "")
    hear(conversation, GREETED)
    assert "green" in prompts_sent(conversation)[0]
    conversation.run_ended("1", "It cannot start.")
    assert endings(conversation) == [(1, "failed")] and not conversation.state.run


def test_an_answer_that_arrived_is_not_sent_again(conversation):
    hear(conversation, COLOUR)
    answer(conversation, "green")
    hear(conversation, SPEAKS)
    conversation.run_ended("137", "")
    assert endings(conversation) == [(1, "failed")] and not conversation.state.run


def test_an_approval_after_a_resume_covers_that_one_call(conversation):
    hear(conversation, REMOVAL)
    conversation.run_ended("", "")
    answer(conversation, "approve")
    hear(conversation, GREETED, STARTED, SPEAKS, REMOVAL)
    assert verdicts(conversation) == [("r2", "allow")] and not conversation.state.turn.asked
    hear(conversation, REMOVAL)
    assert len(verdicts(conversation)) == 1 and conversation.state.turn.asked


def test_an_approval_after_a_resume_does_not_cover_the_next_plan(conversation):
    plan_in_the_reply = request("ExitPlanMode", {})
    hear(conversation, plan_in_the_reply)
    conversation.run_ended("", "")
    answer(conversation, "approve")
    hear(conversation, GREETED, STARTED, SPEAKS, plan_in_the_reply)
    assert not verdicts(conversation) and conversation.state.turn.asked


@pytest.mark.parametrize(
    ("rules", "waits"),
    [
        (None, True),
        ([], False),
        (["Bash(npm publish:*)", "WebFetch"], False),
        (["Bash(git push:*)"], True),
        (["Bash"], True),
    ],
)
def test_a_compound_command_waits_if_an_ask_rule_may_cover_a_part(conversation, rules, waits):
    if rules is not None:
        listed = {"state": {"rules": [{"behavior": "ask", "rule": rule} for rule in rules]}}
        reply = {"request_id": "list_permission_rules", "response": listed}
        hear(conversation, {"type": "control_response", "response": reply})
    compound = request("Bash", {"command": "git 'pu'sh; cd build && rm -rf *"})
    compound["request"] |= {"decision_reason_type": "subcommandResults", "classifier_approvable": False}
    hear(conversation, compound)
    assert bool(conversation.state.turn.asked) == waits
    assert verdicts(conversation) == ([] if waits else [("r1", "allow")])


def test_a_kept_question_can_be_interrupted(conversation):
    hear(conversation, COLOUR)
    conversation.run_ended("", "")
    conversation.interrupt(None)
    assert endings(conversation) == [(1, "interrupted")] and not conversation.state.turn


def test_a_question_closes_when_the_agent_goes_on_without_it(conversation):
    hear(conversation, REMOVAL, cancel("r2"), SPEAKS)
    assert events(conversation)[-1]["type"] == "question_withdrawn"
    assert conversation.state.describe(0).activity == "working"


def test_a_background_subagents_request_outlasts_the_main_reply(conversation):
    hear(conversation, REMOVAL, SPEAKS, ENDED)
    answer(conversation, "no")
    hear(conversation, STARTED, ENDED)
    assert verdicts(conversation) == [("r2", "deny")] and endings(conversation) == [(1, "done")]


def test_a_question_that_the_released_version_stored_can_be_answered(conversation, path):
    hear(conversation, COLOUR)
    *earlier, mark = map(json.loads, path.read_text().splitlines())
    turn = mark["state"]["turn"]
    for key in ("later", "follow_up", "resent", "approved"):
        del turn[key]
    turn["asked"]["questions"] = [{"text": "Which colour?", "options": [], "several": False}]
    mark["state"]["run"]["cost_usd"] = 0.25
    path.write_text("".join(json.dumps(each, separators=(",", ":")) + "\n" for each in [*earlier, mark]))
    resumed = opened(path)
    answer(resumed, "green")
    assert verdicts(resumed) == [("r1", "allow")]
