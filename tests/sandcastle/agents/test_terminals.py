"""`sc shell`, `sc claude` and `sc codex`, on a real terminal."""

import hashlib

import pexpect

from tests.lab.agents import crash_host_agent, each_agent, on_terminal
from tests.lab.model import Run, Say
from tests.lab.waiting import wait_until

DETACH = "\x1dd"


def screen(laptop, session):
    return laptop.inside(f"tmux -L sandcastle-{session} capture-pane -p", check=False)


def wait_for(laptop, terminal, session, text):
    def shown():
        terminal.expect([pexpect.TIMEOUT], timeout=0.05)  # an unread terminal would hold everything up
        return text in screen(laptop, session)

    try:
        wait_until(shown, repr(text))
    except AssertionError as error:
        raise AssertionError(f"{error} on:\n{screen(laptop, session)}") from None


def test_a_shell_keeps_its_process_and_follows_the_window(keyed_box):
    keyed_box.env["TERM"] = "a-terminal-of-the-future"
    # It polls, because an interactive bash now and then misses a trap on WINCH.
    sizes = "until [ -e /tmp/enough ]; do stty size; sleep .1; done | stdbuf -oL uniq | sed -u 's/^/size /'"
    sizes = f"kept=yes; {sizes}; echo it is $kept"
    with on_terminal(keyed_box, "shell", size=(31, 97)) as terminal:
        terminal.expect(r"\$")
        terminal.sendline(r"printf '\e[38;2;1;2;3m\303\251%s\e[m\n' $(tput colors); locale charmap")
        terminal.expect_exact("38;2;1;2;3mé256")
        terminal.expect("UTF-8")
        terminal.sendline(sizes)
        terminal.expect("size 31 97")
        terminal.setwinsize(40, 120)
        terminal.expect("size 40 120")
        crash_host_agent(keyed_box)
        terminal.setwinsize(25, 90)
        terminal.expect("size 25 90")
        terminal.kill(9)
    with on_terminal(keyed_box, "shell", size=(33, 88)) as terminal:
        terminal.expect("size 33 88")
        keyed_box.inside("touch /tmp/enough")
        terminal.expect("it is yes")
        terminal.sendline("exit")
        terminal.expect(pexpect.EOF)
    keyed_box.env["TERM"] = "xterm-256color"


def test_a_large_paste_arrives_whole(keyed_box):
    pasted = "\x1b[200~" + "".join(f"line {number}, with é\r" for number in range(9000)) + "\x1b[201~"
    with on_terminal(keyed_box, "shell", "--session", "paste") as terminal:
        terminal.expect(r"\$")
        terminal.sendline(
            f"stty raw -echo; printf '\\e[?2004hgo%s' $?; head -c {len(pasted.encode())} | sha256sum"
        )
        terminal.expect("go0")
        terminal.send(pasted)
        terminal.expect(hashlib.sha256(pasted.encode()).hexdigest())


@each_agent
def test_an_agents_own_interface_opens_ready_and_outlives_its_terminal(keyed_box, model, agent):
    keyed_box.inside("cat > .mcp.json", stdin='{"mcpServers": {"docs": {"command": "true"}}}')
    model.on("make it", Run(f"touch made-by-{agent}"), Say("It is made."))
    with on_terminal(keyed_box, agent) as terminal:
        wait_for(
            keyed_box, terminal, agent, {"claude": "bypass permissions on", "codex": "/workspace"}[agent]
        )
        terminal.send("make it")
        wait_for(keyed_box, terminal, agent, "make it")
        terminal.send("\r")
        wait_for(keyed_box, terminal, agent, "It is made.")
        terminal.kill(9)
    with on_terminal(keyed_box, agent) as terminal:
        terminal.expect("made")
        terminal.send(DETACH)
        terminal.expect(pexpect.EOF)
    keyed_box.inside(f"test -e made-by-{agent}; tmux -L sandcastle-{agent} kill-server")
    assert keyed_box.log("--denied") == []


def test_with_no_terminal_they_are_plain_commands(keyed_box, model):
    assert keyed_box.sc("shell", stdin="echo $PWD").stdout == "/workspace\n"
    assert keyed_box.sc("claude", "--", "-p", "hello").stdout == "You said: hello\n"
    assert keyed_box.inside("codex exec hello 2>/dev/null") == "You said: hello\n"
    assert "needs a terminal" in keyed_box.refused("codex")


def test_a_shell_cannot_take_the_place_of_an_agents_session(keyed_box):
    assert "another name" in keyed_box.refused("shell", "--session", "claude")
