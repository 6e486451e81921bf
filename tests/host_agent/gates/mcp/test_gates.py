"""A stdio server's own requests pass the same gates as the agent's, and count against the same budget."""

import contextlib
import json
import shlex
from concurrent.futures import ThreadPoolExecutor

from host_agent.api.approvals import Answer, ListQuestions, Questions
from host_agent.api.aws import LentProfile
from host_agent.api.base import Done
from host_agent.api.lease import GetLease, LeaseReport, SetLimits
from host_agent.api.mcp import Program
from host_agent.api.settings import Settings
from host_agent.policy.decision import Request
from host_agent.policy.gates import GATES
from host_agent.policy.mcp.egress import ServerPolicy, server_settings
from sandcastle.base.errors import SandcastleError
from tests.lab.fence import Fence
from tests.lab.mcp_by_hand import STDIO, call
from tests.lab.mcp_servers import NOTES, NOTES_CONFIG
from tests.lab.model import ANTHROPIC_KEY
from tests.lab.waiting import wait_until

RULES = '"wiki.test", "api.anthropic.com", "github.com", "api.vercel.com"'
MESSAGE = {"model": "claude-sonnet-4-5", "max_tokens": 99, "messages": [{"role": "user", "content": "hi"}]}


def test_the_gates_and_the_budget_hold_and_sc_verify_covers_it(laptop, tracker, model, world):
    laptop.write(".sc/config.toml", NOTES_CONFIG.replace('"wiki.test"', RULES))
    laptop.write(".sc/notes.py", NOTES)
    laptop.sc("secret", "set", "notes/KEY", "--domain", "api.anthropic.com", stdin=ANTHROPIC_KEY)
    laptop.sc("secret", "set", "notes/DEPLOY", "--domain", "api.vercel.com", stdin="vercel-token-4827")
    laptop.start("box")
    box = Fence(laptop)

    def in_server(script):
        return call(box, f"{STDIO}/notes", "shell", script=script).rpartition(" [sc:")[0]

    def ask_model(key):
        body = shlex.quote(json.dumps(MESSAGE))
        return in_server(
            f'curl -sS -H "x-api-key: {key}" --json {body} https://api.anthropic.com/v1/messages'
        )

    assert "open only to the user's own key" in ask_model("a-strangers-key")
    assert "sandcastle refused" in in_server("curl -sS -d 0000 https://github.com/a/b.git/git-receive-pack")
    assert not world.seen("api.anthropic.com") + world.seen("github.com")

    assert "message_stop" in ask_model("$KEY")
    made, result = [each for each in box.news() if each["kind"] in ("model", "model_result")]
    spent = box.control.call(GetLease(), LeaseReport).spent.models
    assert round(spent, 8) == result["dollars"] > 0
    assert made["from_server"] == result["from_server"] == "notes"

    with ThreadPoolExecutor() as pool:
        delete = 'curl -sS -X DELETE -H "Authorization: Bearer $DEPLOY" https://api.vercel.com/v9/projects/x'
        deleting = pool.submit(in_server, delete)
        wait_until(lambda: box.control.call(ListQuestions(), Questions).questions, "the question")
        [question] = box.control.call(ListQuestions(), Questions).questions
        assert "from the MCP server notes" in question.request and not world.seen("api.vercel.com")
        box.control.call(Answer(id=question.id, approve=True), Done)
        deleting.result()
    assert world.seen("api.vercel.com")[0].headers["authorization"] == "Bearer vercel-token-4827"

    process = in_server("cut -d' ' -f1,22 /proc/$PPID/stat")
    findings = json.loads(laptop.sc("verify", "--json").stdout)["findings"]
    promises = [[each["promise"] for each in findings if each["server"] == name] for name in (None, "notes")]
    assert promises[0] == promises[1] and "git" in promises[1]
    assert in_server("cut -d' ' -f1,22 /proc/$PPID/stat") == process
    in_server("echo vercel-token-4827 > leaked")
    shown = laptop.sc("verify", check=False)
    assert shown.returncode and "notes: api.vercel.com" in shown.stdout
    assert "notes/DEPLOY in /workspace/leaked" in shown.stdout.partition("of the MCP server notes:")[2]

    box.control.call(SetLimits(budget=spent * 1.5), LeaseReport)
    with contextlib.suppress(AssertionError, IndexError, SandcastleError):  # the stop may cut the call off
        ask_model("$KEY")
    wait_until(lambda: "stopped" in laptop.sc("ls").stdout, "the stop at the budget")


def test_a_profile_that_is_lent_to_the_agent_is_not_lent_to_a_server():
    settings = server_settings("notes", Program(command=["notes"], rules=["amazonaws.com"]), Settings())
    policy, place = ServerPolicy(settings, {}, GATES), ("sts.amazonaws.com", 443, "POST", "/")
    assert policy.decide(Request(*place)).verdict == "allow"
    assert (
        policy.decide(
            policy.tagged(Request(*place), {"authorization": LentProfile(name="dev").placeholder}.get)
        ).verdict
        == "deny"
    )
