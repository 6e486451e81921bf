"""A secret's value in a message or an answer reaches neither the journal nor the sandbox."""

from sandcastle import Reporter, Sandbox
from tests.lab.agents import on_terminal
from tests.lab.model import Ask, Say
from tests.lab.sc_mcp import connected
from tests.lab.tui import piloted, using

VALUE = "shop_live_Zq81LabValue77xKp0Wd"
TOLD = "placeholder in place of a secret's value"


@piloted
async def test_every_face_sends_the_placeholder_and_says_so(keyed_box, model, monkeypatch):
    keyed_box.sc("secret", "set", "SHOP_TOKEN", "--domain", "shop.test", stdin=VALUE)
    placeholder = keyed_box.inside("echo $SHOP_TOKEN").strip()
    model.on("ask me", Ask("Which token?", ("old", "new")), Say("Thanks."))

    sent = keyed_box.sc("prompt", "--agent", "claude", "--new", f"use {VALUE}")
    assert sent.stdout == f"You said: use {placeholder}\n" and TOLD in sent.stderr
    keyed_box.sc("prompt", "ask me", check=False)
    assert TOLD in keyed_box.sc("prompt", "-", stdin=VALUE).stderr
    assert placeholder in model.calls[-1].results[0]
    with on_terminal(keyed_box, "prompt", "ask me") as terminal:
        terminal.expect("Your answer")
        terminal.sendline(VALUE)
        terminal.expect(TOLD)
        terminal.expect("Thanks.")

    with connected(keyed_box) as call:
        reply = call("prompt", sandbox="box", text=f"mcp {VALUE}", wait_seconds=300)
        assert reply["text"] == f"You said: mcp {placeholder}" and TOLD in str(call.last)

    monkeypatch.setenv("HOME", str(keyed_box.home))
    reporter, notes = Reporter(), []
    reporter.note = notes.append
    reply = Sandbox.get("box", repo=keyed_box.repo, reporter=reporter).prompt(f"api {VALUE}", agent="codex")
    assert reply.text == f"You said: api {placeholder}" and TOLD in notes[0]

    async with using(keyed_box, (160, 40)) as user:
        await user.sees("You said: api")
        await user.type(f"chat {VALUE}\n")
        await user.sees(f"You said: chat {placeholder}", TOLD)

    assert not any(VALUE in each.context for each in model.calls)
    journals = list(keyed_box.home.glob(".local/state/sandcastle/hosted/*/conversations/*.jsonl"))
    assert len(journals) == 2 and not any(VALUE in each.read_text() for each in journals)
    assert keyed_box.inside("grep -rlFf - ~ /tmp || true", stdin=VALUE) == ""
