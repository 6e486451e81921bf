import json
import re

import pytest

from tests.lab.sc_mcp import ERAS, YES, connected
from tests.lab.supplies import CHECKOUT


def set_policy(laptop, policy):
    text = policy if isinstance(policy, str) else json.dumps(policy)
    (laptop.home / ".config/sandcastle/mcp-server-policy.json").write_text(text)


def test_unlisted_tools_are_hidden_and_a_rate_outlasts_the_server(offline_laptop):
    def only_resume(window, most):
        limit = {"counter": "resume_rate", "window": window, "max": most, "scope": "grant"}
        return {"version": "1", "default": "deny", "tools": {"resume": {"limits": [limit]}}}

    with connected(offline_laptop) as call:
        call("create_session", session="audit")
        set_policy(offline_laptop, only_resume("minute", 10))
        assert list(call.tools()) == ["resume"]
        assert "list is not in the policy" in call.refused("list")
        set_policy(offline_laptop, only_resume("day", 2))
        assert [call("resume", session="audit")["runs"] for _ in range(2)] == [[], []]
    with connected(offline_laptop) as call:
        assert "rate limit of 2 per day (resume_rate)" in call.refused("resume", session="audit")


@pytest.mark.parametrize("era", ERAS)
def test_ask_goes_to_the_user_and_only_a_ticked_yes_counts(offline_laptop, era):
    rule = {"action": "ask", "limits": [{"window": "day", "max": 1}]}
    set_policy(offline_laptop, {"default": "allow", "tools": {"create_session": rule}})
    with connected(offline_laptop, era=era) as call:
        for change in ({"action": "decline"}, {"action": "cancel"}, {"content": {"confirm": False}}):
            call.answer = YES.model_copy(update=change)
            assert "did not confirm" in call.refused("create_session", session="audit")
        assert call("list")["sessions"] == []
        call.answer = YES
        assert call("create_session", session="audit")["session"] == "audit"
        assert len(call.questions) == 4 and '{"session": "audit"}' in call.questions[-1]


def test_the_policy_in_the_docs_and_conditions_on_defaults(offline_laptop):
    page = (CHECKOUT / "docs/mcp-server.md").read_text()
    set_policy(offline_laptop, re.findall(r"```json\n(.*?)```", page, re.S)[-1])
    with connected(offline_laptop) as call:
        assert "I remove sandboxes myself" in call.refused("remove", sandbox="box")
        assert "matches `scratch-.*`" in call.refused("exec", sandbox="box", command="ls")
        assert "no sandbox named scratch-1" in call.refused("exec", sandbox="scratch-1", command="ls")
        condition = {"timeout_seconds": {"max": 60, "optional": True}}
        set_policy(offline_laptop, {"tools": {"exec": {"arguments": condition}}})
        assert "at most 60" in call.refused("exec", sandbox="box", command="ls")


def test_a_mistake_in_the_policy_closes(offline_laptop):
    with connected(offline_laptop) as call:
        for text, cause in [
            ("", "empty"),
            ("{", "not valid JSON"),
            ('{"tools": {"rm": "deny"}}', "no tool `rm`"),
        ]:
            set_policy(offline_laptop, text)
            assert cause in call.refused("list")
    assert "no tool `rm`" in offline_laptop.refused("mcp")
