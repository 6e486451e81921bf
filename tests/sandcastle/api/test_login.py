import json

import pytest

from tests.lab.model import ANTHROPIC_KEY, CHATGPT_ACCOUNT, OPENAI_KEY, Run, ScriptedModel, chatgpt_token

OAUTH_TOKEN = "sk-ant-oat01-" + "LabSubscription9" * 4
REFRESH_TOKEN = "rt-" + "LabRefresh3" * 4


@pytest.fixture
def model(world):
    return ScriptedModel(world)


def sign_in_to_chatgpt(laptop, access_token):
    tokens = {"id_token": chatgpt_token("id"), "access_token": access_token, "refresh_token": REFRESH_TOKEN}
    file = laptop.home / ".codex/auth.json"
    file.parent.mkdir(exist_ok=True)
    file.write_text(json.dumps({"auth_mode": "chatgpt", "tokens": tokens}, indent=2))
    return file


def test_a_missing_key_names_the_command_that_fixes_it(laptop, model, world):
    laptop.start("box")
    assert "Claude Code has no key. Run: sc login claude" in laptop.refused("prompt", "hello")
    assert "Codex has no key. Run: sc login codex" in laptop.refused("codex")
    assert "nothing to wait for" in laptop.refused("wait")
    assert not world.requests

    model.keys = {OAUTH_TOKEN}
    laptop.sc("secret", "set", "ANTHROPIC_API_KEY", stdin=ANTHROPIC_KEY)
    assert "sc secret rm ANTHROPIC_API_KEY" in laptop.refused("login", "claude", stdin=OAUTH_TOKEN)
    laptop.sc("login", "claude", "-y", stdin=f"{OAUTH_TOKEN}\r\n")
    assert laptop.sc("prompt", "hello").stdout == "You said: hello\n"
    assert world.seen("api.anthropic.com")[-1].headers["authorization"] == f"Bearer {OAUTH_TOKEN}"

    # The agent is running, and hears of a new secret at its next turn.
    laptop.sc("secret", "set", "VERCEL_TOKEN", stdin="LabVercelToken1234567890")
    model.on("look", Run("echo ${#VERCEL_TOKEN}"))
    laptop.sc("prompt", "look")
    assert (model.calls[-1].prompts, model.calls[-1].results) == (["hello", "look"], ["24"])


def test_a_chatgpt_login_is_lent_without_its_refresh_token(laptop, model, world):
    first, renewed = chatgpt_token("first" * 20), chatgpt_token("renewed" * 20)
    model.keys = {first}
    file = sign_in_to_chatgpt(laptop, first)
    laptop.sc("login", "codex", "--chatgpt")
    laptop.write(".sc/allowlist.txt", "auth.openai.com\n")  # so that an attempt to refresh would be seen
    laptop.start("box")
    assert laptop.sc("prompt", "hello").stdout == "You said: hello\n"
    assert world.seen("chatgpt.com")[-1].headers["chatgpt-account-id"] == CHATGPT_ACCOUNT
    assert laptop.log("--denied") == []

    file.unlink()  # as `codex logout` does
    assert "Run `codex login`" in laptop.refused("prompt", "logged out")
    assert laptop.inside("echo $CHATGPT_ACCESS_TOKEN") == "\n"
    laptop.start("other")
    assert "Run `codex login`" in laptop.refused("prompt", "-s", "other", "logged out")

    model.keys = {renewed}
    login = sign_in_to_chatgpt(laptop, renewed).read_text()
    for name in ("box", "other"):
        assert laptop.sc("prompt", "-s", name, "later").stdout == "You said: later\n"
    for secret in (REFRESH_TOKEN, first, renewed):
        found = laptop.run("grep", "-rlF", secret, laptop.home, check=False).stdout.split()
        assert set(found) <= {str(file)}

    model.keys.clear()
    refusal = laptop.refused("prompt", "-s", "box", "--new", "revoked")
    assert "rejected the key of Codex" in refusal and "5/5" not in refusal
    assert file.read_text() == login
    assert {seen.domain for seen in world.requests} <= {"chatgpt.com", "python.lab.test"}

    sign_in_to_chatgpt(laptop, chatgpt_token("old" * 20, expires=1))
    assert "has expired. Run `codex` here once" in laptop.refused("prompt", "-s", "box", "again")


def test_a_secret_that_cannot_be_fetched_says_how_to_start_without_it(laptop):
    laptop.env["LAB_TOKEN"] = OPENAI_KEY
    laptop.sc("secret", "set", "--global", "OPENAI_API_KEY", "--from-env", "LAB_TOKEN")
    del laptop.env["LAB_TOKEN"]
    assert "sc secret rm --global OPENAI_API_KEY" in laptop.refused("start", "-d", "-y")


def test_each_agent_can_use_an_endpoint_of_the_users_own(laptop, world):
    model = ScriptedModel(
        world, domains=("models.corp.test",), keys={"CorpKey-0123456789", "no-key-is-needed"}
    )
    world.sites["local.corp.test"] = world.sites["models.corp.test"]
    signed_in = sign_in_to_chatgpt(laptop, chatgpt_token("unused" * 20))
    laptop.sc("login", "codex", "--chatgpt")
    signed_in.unlink()  # which must not matter once there is an endpoint
    laptop.configure(
        tables='[agents.claude]\nendpoint = "https://models.corp.test/anthropic/"\nmodel = "corp-large"\n'
        '[agents.codex]\nendpoint = "http://local.corp.test:8080/v1"\n'
    )
    laptop.sc("login", "claude", stdin="CorpKey-0123456789")
    assert "plain HTTP" in laptop.refused("login", "codex", stdin=OPENAI_KEY)
    laptop.start("box")
    for agent in ("claude", "codex"):
        assert laptop.sc("prompt", "--agent", agent, "hello").stdout == "You said: hello\n"
    assert model.calls[0].body["model"] == "corp-large"
    assert world.seen("models.corp.test")[-1].target.startswith("/anthropic/v1/messages")
    assert world.seen("local.corp.test")[-1].target == "/v1/responses"
    assert not world.seen("api.anthropic.com") + world.seen("api.openai.com")
    assert laptop.log("--denied") == []
    assert "not among the routes" in laptop.inside("curl -s http://local.corp.test:8080/v1/files")


@pytest.mark.parametrize(
    ("arguments", "typed", "message"),
    [
        (["claude"], "", "is empty"),
        (["claude"], f"ANTHROPIC_API_KEY={ANTHROPIC_KEY}", "the key alone"),
        (["claude"], OPENAI_KEY, "an OpenAI key"),
        (["codex"], ANTHROPIC_KEY, "an Anthropic key"),
        (["claude", ANTHROPIC_KEY], "", "Name the agent alone"),
        (["codex", "--chatgpt"], "", "no ChatGPT login"),
    ],
)
def test_a_bad_login_stores_nothing_and_shows_no_key(offline_laptop, arguments, typed, message):
    said = offline_laptop.refused("login", *arguments, stdin=typed)
    assert message in said and "Lab" not in said
    assert not (offline_laptop.home / ".config/sandcastle/secrets.json").exists()
