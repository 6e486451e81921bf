"""The real agents, through `sc prompt` and `sc wait`."""

import contextlib
import json
import signal
import tarfile
import threading

import pexpect
import pytest

from host_agent.api.agent_events import AgentQuestion, Asked
from host_agent.api.agents import Conversations, WatchConversations
from sandcastle import SandcastleError
from sandcastle.agents.conversations import Agents, answers_in, picked
from sandcastle.base.reporter import Reporter
from sandcastle.state import records
from tests.lab.agents import crash_host_agent, each_agent, on_terminal
from tests.lab.model import ANTHROPIC_KEY, OPENAI_KEY, Ask, Edit, Run, Say, Use, give_keys
from tests.lab.waiting import wait_until

PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNkYPhfDwAChwGA60e6kgAAAABJRU5ErkJggg=="


def events_of(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


def text_of(events):
    return "".join(event["text"] for event in events if event["type"] == "text")


def wait_inside(laptop, condition):
    laptop.inside(f"timeout 60 bash -c 'until {condition}; do sleep .05; done'")


@each_agent
def test_an_agent_works_on_the_baseline_alone_and_remembers(keyed_box, model, world, agent):
    keyed_box.inside("echo 'A shop.' > README.md")
    showing = "cat README.md; echo $ANTHROPIC_API_KEY $OPENAI_API_KEY"
    model.on("rename", Run(showing), Edit("README.md", "A shop.", "A store."), Say("Re", "named."))
    events = events_of(keyed_box.sc("prompt", "--agent", agent, "--new", "--json", "rename it"))

    assert keyed_box.inside("cat README.md") == "A store.\n"
    assert [event["number"] for event in events] == list(range(1, len(events) + 1))
    first = {event["type"]: event for event in reversed(events)}
    assert first["tool_call"]["summary"] == showing
    assert first["tool_result"]["call"] == first["tool_call"]["call"]
    assert first["diff"]["path"] == "README.md"
    assert first["diff"]["hunks"].endswith("@@\n-A shop.\n+A store.\n")
    assert sum(event.get("input_tokens", 0) for event in events) == 3000
    assert (text_of(events), events[-1]["outcome"]) == ("Renamed.", "done")

    # The command printed the placeholders, so they are now in every request, and must stay as they are.
    placeholders = first["tool_result"]["output"].split()[2:]
    assert len(placeholders) == 2
    assert keyed_box.sc("prompt", "and", "now?").stdout == "You said: and now?\n"
    assert model.calls[-1].prompts == ["rename it", "and now?"]
    assert all(placeholder in model.calls[-1].context for placeholder in placeholders)
    assert ANTHROPIC_KEY not in model.calls[-1].context and OPENAI_KEY not in model.calls[-1].context
    assert "sc allow" in model.calls[-1].context
    assert [entry for entry in keyed_box.log("--denied") if entry["kind"] != "secret"] == []
    assert keyed_box.sandboxes()[0]["agent"] == agent
    if agent == "codex":
        assert world.seen("api.openai.com")[0].headers["upgrade"] == "websocket"


@each_agent
def test_a_reply_streams_and_stays_text(keyed_box, model, agent):
    rest = threading.Event()
    model.on("stream", Say("first\n", rest, "\x1b]52;c;eA==\x07 second"))
    with keyed_box.spawn("prompt", "--agent", agent, "stream") as sc:
        assert sc.stdout.readline() == "first\n"
        rest.set()
        assert sc.stdout.read() == "\\x1b]52;c;eA==\\x07 second\n"
    assert sc.returncode == 0


@each_agent
def test_a_turn_outlasts_a_crash_with_nothing_lost_or_doubled(keyed_box, model, agent):
    count = f"echo once >> /tmp/{agent}-ran; until [ -e /tmp/{agent}-go ]; do sleep .05; done; echo went"
    model.on("slow", Run(count), Say("All ", "done."))
    with keyed_box.spawn("prompt", "--agent", agent, "--new", "--json", "slow") as sc:
        wait_inside(keyed_box, f"[ -e /tmp/{agent}-ran ]")
        keyed_box.sc("prompt", "-d", "queued behind it")
        crash_host_agent(keyed_box)
        keyed_box.inside(f"pkill tail; pkill -9 -x flock; touch /tmp/{agent}-go", check=False)
        events = [json.loads(line) for line in sc.stdout]
    assert sc.returncode == 0
    kinds = [event["type"] for event in events if event["type"] not in ("text", "usage", "error")]
    assert kinds == ["prompt", "turn_start", "tool_call", "tool_result", "turn_end"]
    assert text_of(events) == "All done."
    assert keyed_box.inside(f"cat /tmp/{agent}-ran") == "once\n"
    assert keyed_box.sc("wait").stdout == "You said: queued behind it\n"
    assert model.calls[-1].prompts == ["slow", "queued behind it"]


@each_agent
def test_ctrl_c_ends_the_running_command_too(keyed_box, model, agent):
    model.on("hang", Run("sleep 987"))
    with keyed_box.spawn("prompt", "--agent", agent, "hang") as sc:
        wait_inside(keyed_box, 'pgrep -fx "sleep 987"')
        sc.send_signal(signal.SIGINT)
        assert sc.wait() == 130
    wait_inside(keyed_box, '! pgrep -fx "sleep 987"')
    assert "Interrupted" in keyed_box.refused("wait")
    assert keyed_box.sc("prompt", "-", stdin="carry on").stdout == "You said: carry on\n"


@each_agent
def test_a_script_answers_the_agents_question_with_its_next_prompt(keyed_box, model, agent):
    model.on("paint", Ask("Which colour?", ("red", "blue")), Say("Painted."))
    asking = keyed_box.sc("prompt", "--agent", agent, "paint", check=False)
    assert asking.returncode == 3 and "Which colour?\n  1. red\n  2. blue" in asking.stderr
    assert keyed_box.sc("prompt", "green").stdout == "Painted.\n"
    assert "green" in model.calls[-1].results[0]


def test_a_terminal_is_asked_the_agents_questions_and_about_held_requests(keyed_box, model, world):
    model.on(
        "fetch", Ask("Where from?", ("here", "there")), Run("curl -s https://unlisted.test"), Say("Got.")
    )
    with on_terminal(keyed_box, "prompt", "--agent", "claude", "fetch") as terminal:
        terminal.expect("Your answer")
        terminal.sendline("2")
        terminal.expect(r"Allow it\?")
        assert not world.seen("unlisted.test")
        terminal.sendline("o")
        terminal.expect("Got.")
        terminal.expect(pexpect.EOF)
    assert "there" in model.calls[-1].results[0] and "unlisted.test" in model.calls[-1].results[1]
    assert len(world.seen("unlisted.test")) == 1


def test_the_agents_other_tools_pass_the_gate(keyed_box, model):
    keyed_box.inside("base64 -d > /tmp/dot.png", stdin=PNG)
    write = Use("Write", {"file_path": "/tmp/note.txt", "content": "a\nb\n"})
    helper = Use("Agent", {"description": "d", "prompt": "help me", "run_in_background": False})
    model.on("help me", Run("echo helped"), Say("Not for the user."))
    model.on("claude's", Use("Read", {"file_path": "/tmp/dot.png"}), write, helper, Say("Used."))
    events = events_of(keyed_box.sc("prompt", "--agent", "claude", "--new", "--json", "claude's tools"))
    assert "image/png" in model.calls[-1].context and text_of(events) == "Used."
    assert [event["hunks"] for event in events if event["type"] == "diff"] == ["@@ -0,0 +1,2 @@\n+a\n+b\n"]

    code = Use("exec", 'text(await tools.exec_command({cmd: "echo $((6 * 7))"}))')
    model.on("codex's", code, Use("view_image", {"path": "/tmp/dot.png"}), Say("Used."))
    events = events_of(keyed_box.sc("prompt", "--agent", "codex", "--new", "--json", "codex's tools"))
    assert "data:image/png" in model.calls[-1].context and text_of(events) == "Used."
    assert "42\n" in [event.get("output") for event in events]


def test_the_agents_search_the_web_once_that_is_turned_on(keyed_box, model):
    def set_web_search(value):
        keyed_box.write(".sc/config.toml", f"web_search = {value}\n")
        keyed_box.sc("policy", "apply")

    set_web_search("true")
    model.on("claude, look", Use("WebSearch", {"query": "shops"}))
    keyed_box.sc("prompt", "--agent", "claude", "--new", "claude, look")
    assert any(call.body["tools"][0].get("type", "").startswith("web_search") for call in model.calls)
    keyed_box.sc("prompt", "--agent", "codex", "--new", "--model", "gpt-5.5", "hello")
    assert "web_search" in [tool["type"] for tool in model.calls[-1].body["tools"]]

    set_web_search("false")
    for agent in ("claude", "codex"):
        assert keyed_box.sc("prompt", "--agent", agent, "go on").stdout == "You said: go on\n"


@pytest.mark.parametrize(("agent", "name"), [("claude", "claude-lab-1"), ("codex", "gpt-5.5")])
def test_a_chosen_model_holds_for_the_rest_of_the_conversation(keyed_box, model, agent, name):
    keyed_box.sc("prompt", "--agent", agent, "--model", name, "one")
    keyed_box.sc("prompt", "two")
    assert [call.body["model"] for call in model.calls] == [name, name]
    assert len(model.calls[-1].prompts) > 2


@each_agent
def test_a_rejected_key_is_said_without_waiting_out_the_retries(keyed_box, model, world, agent):
    model.keys.clear()
    message = keyed_box.refused("prompt", "--agent", agent, "--new", "hello")
    assert "rejected the key" in message and f"sc login {agent}" in message
    assert len([seen for seen in world.requests if seen.target.startswith("/v1/")]) <= 4


@each_agent
def test_a_client_watches_the_state_and_interrupts_a_question(keyed_box, model, agent, monkeypatch):
    monkeypatch.setenv("HOME", str(keyed_box.home))
    agents = Agents(records.load_all()[0], Reporter())
    model.on("paint", Ask("Which colour?", ("red", "blue")))
    queued = agents.prompt("paint", agent=agent, new=True)
    with contextlib.closing(agents.control.stream(WatchConversations(), Conversations)) as watch:
        states = (each.conversations[-1] for each in watch)
        waiting = next(state for state in states if state.activity == "waiting")
        assert (waiting.id, waiting.asked.questions[0].options) == (queued.conversation, ["red", "blue"])
        assert waiting.models
        agents.interrupt(waiting.id)
        assert next(state for state in states if state.activity == "finished").outcome == "interrupted"
    with pytest.raises(SandcastleError, match="no longer waits"):
        agents.answer(waiting.id, waiting.asked.number, ["red"])
    assert keyed_box.sc("prompt", "never mind").stdout == "You said: never mind\n"


def test_a_message_waits_for_an_agent_that_is_slow_to_start(keyed_box, model):
    sent = "$(dirname $(readlink /proc/$$/fd/2))/sent.0"
    keyed_box.inside(
        "cat > ~/.bash_profile", stdin=f"[ ! -f /dev/stderr ] || until [ -e {sent} ]; do sleep .3; done"
    )
    try:
        assert keyed_box.sc("prompt", "--new", "hello").stdout == "You said: hello\n"
    finally:
        keyed_box.inside("rm ~/.bash_profile")


def test_an_agent_that_is_killed_fails_its_turn_and_not_the_next(keyed_box, model):
    model.on("hang", Run("sleep 986"))
    keyed_box.sc("prompt", "--agent", "claude", "--new", "-d", "hang")
    wait_inside(keyed_box, 'pgrep -fx "sleep 986"')
    keyed_box.inside("pkill -9 -x claude; pkill -9 -fx 'sleep 986'")
    assert "Claude Code ended with status 137" in keyed_box.refused("wait")
    assert keyed_box.sc("prompt", "again").stdout == "You said: again\n"


def test_a_working_agent_with_no_client_is_not_idle(laptop, model):
    give_keys(laptop)
    laptop.configure(tables='[lease]\nidle = "8s"')
    model.on("long", Run("sleep 9"), Say("Finished."))
    laptop.start("box")
    laptop.sc("prompt", "-d", "long")
    wait_until(lambda: laptop.sandboxes()[0]["state"] == "stopped", "the idle stop", seconds=100)
    assert laptop.sc("wait").stdout == "Finished.\n"


def test_a_question_outlives_an_idle_stop(laptop, model):
    give_keys(laptop)
    laptop.configure(tables='[lease]\nidle = "8s"')
    model.on("paint", Ask("Which colour?", ("red", "blue")))
    model.on("You were cut off", Say("Painted."))
    laptop.start("box")
    laptop.sc("prompt", "-d", "paint")
    wait_until(lambda: laptop.sandboxes()[0]["state"] == "stopped", "the idle stop", seconds=100)
    shown = laptop.sc("wait", check=False)
    assert shown.returncode == 3 and "Which colour?" in shown.stderr and "Interrupted" not in shown.stderr
    laptop.start("box")
    assert laptop.sc("prompt", "green").stdout == "Painted.\n"
    assert model.calls[-1].prompts[0] == "paint"
    assert model.calls[-1].context.count("The user answered: green") == 1


def test_conversations_resume_after_a_stop_and_outlive_the_sandbox(keyed_box, model):
    """Last, since it removes the module's sandbox."""
    never = threading.Event()
    model.on("cut short", Say("Begun", never))
    costs = {}
    for agent in ("codex", "claude"):
        events = events_of(keyed_box.sc("prompt", "--agent", agent, "--new", "--json", "before"))
        [costs[agent]] = [event["cost_usd"] for event in events if event["type"] == "usage"]
    keyed_box.sc("prompt", "-d", "cut short")
    wait_until(lambda: model.calls[-1].prompt == "cut short", "the turn to begin")
    wait_inside(keyed_box, "grep -qs Begun ~/.local/state/sandcastle-runs/*/output")
    keyed_box.sc("stop")
    never.set()
    waited = keyed_box.sc("wait", check=False)
    assert (waited.returncode, waited.stdout) == (130, "Begun\n") and "The sandbox stopped." in waited.stderr

    keyed_box.start("box")
    for agent in ("claude", "codex"):
        events = events_of(keyed_box.sc("prompt", "--agent", agent, "--json", "after"))
        assert model.calls[-1].prompts[0] == "before"
        [usage] = [event for event in events if event["type"] == "usage"]
        assert (usage["input_tokens"], usage["cost_usd"]) == (1000, pytest.approx(costs[agent]))

    keyed_box.sc("rm", "-y")
    [history] = keyed_box.home.glob(".local/state/sandcastle/history/*")
    saved = [list(map(json.loads, file.read_text().splitlines())) for file in history.glob("conversation-*")]
    texts = {(head["agent"], head["title"]): text_of(events) for head, *events in saved}
    assert texts["claude", "before"] == "You said: beforeBegunYou said: after"
    assert texts["codex", "before"] == "You said: beforeYou said: after"
    with tarfile.open(history / "transcripts.tar.gz") as archive:
        assert {name.split("/")[0] for name in archive.getnames()} == {".claude", ".codex"}


@pytest.mark.parametrize(
    ("typed", "several", "answer"),
    [("2", False, "Blue"), ("1,2", True, "Red, Blue"), ("1,2", False, "1,2"), ("3", True, "3")],
)
def test_numbers_pick_as_many_options_as_the_question_takes(typed, several, answer):
    assert picked(AgentQuestion(text="Which?", options=["Red", "Blue"], several=several), typed) == answer


def test_one_message_is_not_passed_off_as_the_answer_to_each_of_several_questions():
    colour, delete = AgentQuestion(text="Colour?", options=["3", "1"]), AgentQuestion(text="Delete it?")
    assert answers_in("1", Asked(questions=[colour])) == ["1"]
    for answer in answers_in("yes", Asked(questions=[colour, delete])):
        assert "One reply to all 2 questions" in answer and answer.endswith("yes")
