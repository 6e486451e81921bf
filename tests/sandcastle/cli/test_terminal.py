import shlex
import signal
import termios

import pexpect
import pytest

from tests.lab.agents import crash_host_agent, keyed_box, on_terminal

__all__ = ["keyed_box"]

MODES = r"\e[?1049h\e[?1003;1006h\e[?2004h\e[?25l\e[>1u"
UNDONE = ["\x1b[?1049l", "\x1b[?1003l", "\x1b[?1006l", "\x1b[?2004l", "\x1b[?25h", "\x1b[<99u"]
CLIPBOARD = r"printf 'a\e]52;c;eA==\ab'"


@pytest.mark.parametrize("ending", ["exit", "lost link", signal.SIGTERM, signal.SIGHUP])
def test_any_exit_puts_the_terminal_back(keyed_box, ending):
    with on_terminal(keyed_box, "exec", "--", "bash", "-c", f"printf '{MODES}ready'; read") as terminal:
        terminal.expect("ready")
        assert not termios.tcgetattr(terminal.child_fd)[3] & termios.ICANON
        if ending == "exit":
            terminal.sendline()
        elif ending == "lost link":
            crash_host_agent(keyed_box)
        else:
            terminal.kill(ending)
        terminal.expect(pexpect.EOF)
        assert [undo for undo in UNDONE if undo not in terminal.before] == []
        assert termios.tcgetattr(terminal.child_fd)[3] & termios.ICANON


@pytest.mark.parametrize("around", ["{}", "{} </dev/null", "{} <&-", "{} >/dev/null", "timeout 60 {}; true"])
def test_no_way_of_running_a_command_lets_it_reach_the_clipboard(keyed_box, around):
    script = f"{CLIPBOARD} >&2" if around.endswith(">/dev/null") else CLIPBOARD
    line = around.format(shlex.join([*keyed_box.command, "exec", "--", "bash", "-c", script]))
    assert pexpect.run(shlex.join(["bash", "-c", line]), cwd=keyed_box.repo, env=keyed_box.env) == b"ab"


def test_a_pipe_gets_every_byte(keyed_box):
    assert keyed_box.inside(CLIPBOARD + r"; printf '\377'", stdin=b"") == b"a\x1b]52;c;eA==\x07b\xff"
