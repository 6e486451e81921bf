import threading

from sandcastle.api import terminals as api_terminals
from sandcastle.tui.state import terminals
from tests.lab.agents import crash_host_agent
from tests.lab.tui import piloted, using


async def at_a_prompt(user):
    await user.press("f2")
    await user.type("clear; echo ready-$((6*7))\n")
    await user.sees("ready-42")


@piloted
async def test_colour_size_paste_scrollback_and_less(keyed_box):
    async with using(keyed_box, (100, 30)) as user:
        await at_a_prompt(user)
        glass = user.app.focused
        await user.type(r"printf '\e[38;2;1;2;3m%s\e[m\n' tin{t,ge}; stty size" "\n")
        await user.sees("tinge", "27 100")
        assert [s.style.color.name for line in glass.lines for s in line if s.text == "tinge"] == ["#010203"]
        await user.pilot.resize_terminal(80, 24)
        await user.type("until [ $(tput cols) = 80 ]; do sleep .1; done; stty size\n")
        await user.sees("21 80")

        lines = "".join(f"line {number}\n" for number in range(5000))
        await user.type("clear; cat > ~/pasted\n")
        await user.until(lambda: keyed_box.inside("ls ~").count("pasted"), "cat")
        await user.paste(lines)
        await user.press("ctrl+d")
        await user.until(lambda: keyed_box.inside("cat ~/pasted") == lines, "the whole paste")

        await user.sees("line 4999")
        await user.press("shift+pageup")
        await user.sees("line 4970")
        await user.type("q")
        await user.sees("line 4999")
        await user.type("less ~/pasted\n")
        await user.sees("line 0\n")
        await user.type("/line 2500\n")
        await user.sees("line 2510")
        await user.type("q")
        await user.sees("line 4999")


@piloted
async def test_vim_takes_keys_and_the_mouse(keyed_box):
    async with using(keyed_box) as user:
        await at_a_prompt(user)
        await user.type("clear; seq 501 509 > ~/n; vim -u NONE -N -c 'set mouse=a ttymouse=sgr' ~/n\n")
        await user.click("505")
        await user.type("dd:wq\n")
        await user.until(lambda: "505" not in keyed_box.inside("cat ~/n"), "the edit")
        assert len(keyed_box.inside("cat ~/n").split()) == 8


def shown(user, attribute):
    """Of the terminal that keys go to, which changes only with the next frame."""
    return getattr(getattr(user.app.focused, "terminal", None), attribute, None)


@piloted
async def test_a_resize_while_a_session_is_joined_again_is_not_lost(keyed_box, monkeypatch):
    spawn, asked, resized = api_terminals.spawn_redacted, threading.Event(), threading.Event()

    def slowly(control, command, reporter):
        if command.tty:
            asked.set()
            resized.wait(90)
        return spawn(control, command, reporter)

    async with using(keyed_box, (100, 30)) as user:
        await at_a_prompt(user)
        await user.type("until [ $(tput cols) = 80 ]; do sleep .1; done; stty size\n")
        await user.sees("tput cols")
        monkeypatch.setattr(api_terminals, "spawn_redacted", slowly)
        crash_host_agent(keyed_box)
        await user.until(asked.is_set, "the link")
        await user.pilot.resize_terminal(80, 24)
        await user.until(lambda: len(shown(user, "frame").rows) == 21, "the smaller screen")
        resized.set()
        await user.sees("21 80")


@piloted
async def test_sessions_outlive_the_link_the_tui_and_a_quiet_spell(keyed_box, monkeypatch):
    async with using(keyed_box, (100, 30)) as user:
        await user.press("f2", "f7")
        await user.choose("Another shell")
        await user.until(lambda: shown(user, "name") == "shell-2", "its tab")
        await user.type("kept=yes; echo set-$kept\n")
        await user.sees("set-yes")
        before = user.app.focused.terminal._command
        crash_host_agent(keyed_box)
        await user.until(lambda: user.app.focused.terminal._command is not before, "the link")
        await user.type("echo still-$kept $(stty size)\n")
        await user.sees("still-yes 27 100")
    async with using(keyed_box) as user:
        await user.press("f2")
        await user.sees("shell-2")
        await user.press("f6")
        await user.sees("still-yes")
        with monkeypatch.context() as patch:
            patch.setattr(terminals, "AWAY_SECONDS", 0.3)
            await user.type(" ")
            await user.sees("let the sandbox go idle")
        await user.press("enter")
        await user.until(lambda: shown(user, "name") == "shell-2" and not shown(user, "ended"), "its return")
        await user.type("echo back-$kept\n")
        await user.sees("back-yes")
        await user.type("exit\n")
        await user.stops_seeing("shell-2")


@piloted
async def test_the_agents_own_interfaces(keyed_box, model):
    async with using(keyed_box) as user:
        for title, banner in (("Claude Code", "Claude Code v"), ("Codex", "OpenAI Codex")):
            await user.press("f2", "f7")
            await user.choose(f"{title}'s own")
            await user.sees(banner, "/workspace")
            await user.paste(f"hello {title}")
            await user.sees(f"hello {title}")
            await user.press("enter")
            await user.sees(f"You said: hello {title}")
