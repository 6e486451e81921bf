"""Replacement on an SSH host, and where a released host agent still serves the sandbox."""

import contextlib

import pytest

from tests.lab.ssh_host import give_access
from tests.lab.supplies import RELEASES
from tests.test_upgrade import running_release

STORED, FETCHED = "canary-stored-Zq81", "canary-fetched-Lm02"


@pytest.mark.parametrize("host", [pytest.param("ssh", marks=pytest.mark.root), *RELEASES])
def test_files_commands_and_input_get_working_placeholders(laptop, world, request, host):
    on = give_access(laptop, request.getfixturevalue("ssh_host")) if host == "ssh" else "local"
    with contextlib.nullcontext() if host == "ssh" else running_release(laptop, host):
        where = ("--domain", "allowed.test")
        laptop.sc("secret", "set", "STORED", *where, stdin=STORED)
        laptop.sc("secret", "set", "FETCHED", *where, "--from-command", f"echo >>~/fetches; echo {FETCHED}")
        laptop.start("box", "--on", on)
    both, placeholders = f"{STORED} {FETCHED}\n", laptop.inside('echo "$STORED $FETCHED"')
    laptop.write("keys", both)

    laptop.sc("cp", "keys", ":")
    assert laptop.inside("cat keys") == placeholders
    laptop.inside('curl -sf -H "X-Key: $(cat keys)" https://allowed.test/')
    assert world.seen("allowed.test")[-1].headers["x-key"] == both.strip()
    assert laptop.sc("exec", "--", "echo", STORED, FETCHED).stdout == placeholders
    assert laptop.sc("exec", "cat", stdin=both).stdout == placeholders
    assert "keys (FETCHED, STORED)" in laptop.refused("cp", ":keys", ".")

    fetches = (laptop.home / "fetches").read_text()
    laptop.sc("exec", "--", "echo", "an ordinary argument")
    assert (laptop.home / "fetches").read_text() == fetches
    laptop.sc("rm", "box", "-y")
