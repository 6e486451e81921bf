import json
import re

import pytest

from tests.lab.laptop import Laptop
from tests.lab.sc_mcp import ERAS, YES, connected
from tests.lab.supplies import CHECKOUT

pytestmark = pytest.mark.slow


def set_policy(laptop, policy):
    text = policy if isinstance(policy, str) else json.dumps(policy)
    (laptop.home / ".config/sandcastle/mcp-server-policy.json").write_text(text)


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    return Laptop(tmp_path_factory.mktemp("mcp"))


@pytest.fixture(scope="module")
def servers(shop):
    with connected(shop, era="legacy") as legacy, connected(shop) as modern:
        yield {"legacy": legacy, "auto": modern}


@pytest.fixture
def call(servers):
    return servers["auto"]


def test_unlisted_tools_are_hidden_and_a_rate_holds_across_servers(shop, servers):
    def only_resume(window, most):
        limit = {"counter": "resume_rate", "window": window, "max": most, "scope": "grant"}
        return {"version": "1", "default": "deny", "tools": {"resume": {"limits": [limit]}}}

    call, other = servers.values()
    set_policy(shop, {"default": "allow"})
    assert call.tools() == other.tools()
    call("create_session", session="audit")
    set_policy(shop, only_resume("minute", 10))
    assert list(call.tools()) == ["resume"]
    assert "list is not in the policy" in call.refused("list")
    set_policy(shop, only_resume("day", 2))
    assert [call("resume", session="audit")["runs"] for _ in range(2)] == [[], []]
    assert "rate limit of 2 per day (resume_rate)" in other.refused("resume", session="audit")


@pytest.mark.parametrize("era", ERAS)
def test_ask_goes_to_the_user_and_only_a_ticked_yes_counts(shop, servers, era):
    call, rule = servers[era], {"action": "ask", "limits": [{"counter": era, "window": "day", "max": 1}]}
    set_policy(shop, {"default": "allow", "tools": {"create_session": rule}})
    for change in ({"action": "decline"}, {"action": "cancel"}, {"content": {"confirm": False}}):
        call.answer = YES.model_copy(update=change)
        assert "did not confirm" in call.refused("create_session", session=era)
    assert era not in call("list")["sessions"]
    call.answer = YES
    assert call("create_session", session=era)["session"] == era
    assert len(call.questions) == 4 and json.dumps({"session": era}) in call.questions[-1]


def test_the_policy_in_the_docs_and_conditions_on_defaults(shop, call):
    page = (CHECKOUT / "docs/mcp-server.md").read_text()
    set_policy(shop, re.findall(r"```json\n(.*?)```", page, re.S)[-1])
    assert "I remove sandboxes myself" in call.refused("remove", sandbox="box")
    assert "matches `scratch-.*`" in call.refused("exec", sandbox="box", command="ls")
    assert "no sandbox named scratch-1" in call.refused("exec", sandbox="scratch-1", command="ls")
    condition = {"timeout_seconds": {"max": 60, "optional": True}}
    set_policy(shop, {"tools": {"exec": {"arguments": condition}}})
    assert "at most 60" in call.refused("exec", sandbox="box", command="ls")


def test_a_mistake_in_the_policy_closes(shop, call):
    for text, cause in [
        ("", "empty"),
        ("{", "not valid JSON"),
        ('{"tools": {"rm": "deny"}}', "no tool `rm`"),
    ]:
        set_policy(shop, text)
        assert cause in call.refused("list")
    assert "no tool `rm`" in shop.refused("mcp")
