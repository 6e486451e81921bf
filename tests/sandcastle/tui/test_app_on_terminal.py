"""The app through a real terminal."""

import io
import re
import signal
import sys
import termios

import pexpect

from tests.lab.agents import on_terminal
from tests.lab.model import Run, Say


def modes_left_on(output):
    last = dict(re.findall(r"\x1b\[\?(\d+)([hl])", output))
    return {mode for mode, state in last.items() if state == "h"} - {"25", "7"}


def test_nothing_from_a_sandbox_takes_effect_on_the_terminal(keyed_box, model, hostile):
    keyed_box.sc("exec", "--", "tee", "hostile.txt", stdin=hostile)
    model.on("recite", Run("cat hostile.txt"), Say(f"{hostile}\n\nRecited."))
    with on_terminal(keyed_box, "start", "box", size=(40, 120)) as tui:
        tui.logfile_read = output = io.StringIO()
        tui.expect("Give Claude Code a task")
        tui.send("recite\r")
        tui.expect("Recited")
        tui.send("\x1bOR")  # F3
        tui.expect(re.escape(r"\x1b]52;c;"))
        tui.send("\x1bOQ")
        tui.expect("Next tab")
        # Straight to the terminal that tmux draws on, since a sandbox can go round tmux.
        tui.send("cat hostile.txt > $(tmux display -p '#{client_tty}'); echo sent-$((6*7))\r")
        tui.expect("sent-42")
        tui.sendcontrol("q")
        tui.expect(pexpect.EOF)
    assert tui.exitstatus == 0
    for sequence in ("\x1b]52", "\x1b]8;", "\x9b", "\u202e"):
        assert sequence not in output.getvalue()
    assert not modes_left_on(output.getvalue())


def test_a_signal_leaves_the_terminal_as_it_was(offline_laptop):
    with on_terminal(offline_laptop) as tui:
        tui.logfile_read = output = io.StringIO()
        tui.expect("No sandboxes yet")
        assert {"1049", "2004"} <= modes_left_on(output.getvalue())
        tui.kill(signal.SIGTERM)
        tui.expect(pexpect.EOF)
        assert termios.tcgetattr(tui.child_fd)[3] & termios.ICANON
    assert tui.exitstatus == 128 + signal.SIGTERM
    assert not modes_left_on(output.getvalue())


def test_the_first_paint_waits_for_no_library_that_it_does_not_need(offline_laptop):
    script = "import sys, sandcastle.tui.app; print(*sys.modules)"
    imported = set(offline_laptop.run(sys.executable, "-c", script).stdout.split())
    assert "textual" in imported
    assert not imported & {"markdown_it", "pygments", "pyghostty"}


def test_with_no_terminal_it_prints_the_help(offline_laptop):
    result = offline_laptop.run(*offline_laptop.command, check=False)
    assert (result.returncode, "Usage: sc" in result.stderr) == (2, True)
