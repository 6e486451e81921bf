"""`scripts/sc`, typed in a terminal by an ordinary user of a machine that has none of what it needs."""

import pexpect
import pytest

from tests.lab.machine import booted, disk_with
from tests.lab.terminal import Terminal
from tests.lab.workstation import SOURCE, USER, Workstation, add_user_and_source

SCRIPT = f"{SOURCE}/scripts/sc"


@pytest.fixture
def machine(world, tmp_path):
    with booted(tmp_path / "machine", world, disk_with(world, "git")) as machine:
        add_user_and_source(machine)
        machine.run(f"echo '{USER} ALL=(ALL) NOPASSWD:ALL' > /etc/sudoers.d/{USER}")
        yield machine


@pytest.mark.root
def test_it_asks_before_installing_starts_a_sandbox_and_sets_up_only_once(machine):
    laptop = Workstation(machine, "fresh")
    laptop.env["PIP_COMPILE"] = "0"  # most of the install's time
    program, *arguments = laptop.as_user(SCRIPT, "start", "fix", "-d")
    with Terminal(program, arguments, env=laptop.env, encoding="utf-8", timeout=600) as terminal:
        terminal.expect_exact("Install python3-venv with sudo? [Y/n]")
        terminal.sendline("")
        terminal.expect(r"on your PATH: +([^\r]+)\r")
        put_on_path = terminal.match[1]
        terminal.expect_exact("Install bubblewrap tmux with sudo? [Y/n]")
        assert not machine.run("command -v bwrap tmux", check=False)
        terminal.sendline("y")
        terminal.expect(pexpect.EOF)
    assert terminal.exitstatus == 0, terminal.before

    laptop.run("sh", "-ec", put_on_path)
    again = laptop.sc("exec", "--", "git", "branch", "--show-current")
    assert (again.stdout, again.stderr) == ("sc/fix\n", "")
