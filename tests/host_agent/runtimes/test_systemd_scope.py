"""The lab has no systemd, so these give the module the files that one would leave."""

import os

import pytest

from host_agent.runtimes import systemd_scope
from host_agent.store import usage


@pytest.mark.parametrize(
    ("unit", "content", "enforced"),
    [
        ("run-p12-i34.scope", "1073741824\n", True),
        ("run-p12-i34.scope", "max\n", False),
        ("run-p12-i34.scope", None, False),  # the controller is not delegated
        ("session-2.scope", "1073741824\n", False),  # a limit that the sandbox shares with its host agent
    ],
)
def test_a_limit_counts_only_if_it_can_be_read_back(tmp_path, monkeypatch, unit, content, enforced):
    (folder := tmp_path / unit).mkdir()
    if content:
        (folder / "memory.max").write_text(content)
    monkeypatch.setattr(usage, "cgroup_of", lambda pid: tmp_path if pid == os.getpid() else folder)
    assert systemd_scope.is_enforced(-1, "memory.max") == enforced
