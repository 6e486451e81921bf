import json

import pytest

from host_agent.audit.log import AuditLog
from host_agent.policy.decision import Decision
from host_agent.store.layout import Layout
from host_agent.store.lease import SpendingFile
from tests.lab.docker_engine import docker
from tests.lab.waiting import wait_until


@pytest.mark.parametrize("fixture", ["laptop", pytest.param("docker_laptop", marks=pytest.mark.root)])
def test_a_sandbox_with_damaged_files_can_be_stopped_read_resumed_and_removed(fixture, request, world):
    laptop = request.getfixturevalue(fixture)
    laptop.start("box")
    laptop.inside("echo work > kept; git add .; git commit -qm Kept")
    [folder] = laptop.home.glob(".local/state/sandcastle/hosted/*")

    def damage(content):
        for name in ("launch.json", "spending.json"):
            (folder / name).write_bytes(content)

    damage(b"")
    laptop.sc("stop")
    damage(b"\xff[")
    laptop.sc("pull")
    assert laptop.git("show", "sc/box:kept") == "work"
    damage(b"[]")
    laptop.start("box")
    assert laptop.inside("cat kept") == "work\n"
    assert str(folder / "audit.jsonl") in laptop.status()["warning"]
    assert any(str(folder / "spending.json") in each["reason"] for each in laptop.log())
    assert json.loads((folder / "launch.json").read_text())["name"] == "box"
    (folder / "launch.json").unlink()
    laptop.sc("rm", "-y")
    assert not folder.exists()
    if fixture == "docker_laptop":
        assert folder.name not in docker("ps", "--all").stdout + docker("volume", "ls").stdout


@pytest.mark.parametrize("content", [None, "", '{"models": "much"}'])
def test_lost_spending_is_added_up_again_from_the_log(tmp_path, monkeypatch, content):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    layout = Layout("0" * 12, root=tmp_path)
    assert SpendingFile(layout).repair is None
    log = AuditLog(layout.audit_log, 1)
    for kind, dollars in [("model_result", 1.5), ("host", 0.25), ("model_result", 2), ("host", 0.5)]:
        log.record(kind, "", Decision("allow", ""), dollars=dollars)
    if content is not None:
        (tmp_path / "spending.json").write_text(content)
    spending = SpendingFile(layout)
    assert (spending.spent.models, spending.spent.host) == (3.5, 0.5) and "spending.json" in spending.repair


def test_the_process_limit_is_named_with_its_fix(laptop):
    laptop.write(".sc/config.toml", "[resources]\nprocesses = 32\n")
    laptop.start("box")
    # Each child takes any place that comes free, its parent's included.
    crowd = """import contextlib, os, time
if not os.fork():
    os.setsid()
    while True:
        with contextlib.suppress(OSError):
            os.fork()
        time.sleep(0.05)"""
    laptop.sc("exec", "--", "python3", "-c", crowd)
    wait_until(lambda: laptop.sc("exec", "--", "true", check=False).returncode, "the limit")
    message = laptop.refused("exec", "--", "true")
    assert "limit of 32 processes" in message and "sc stop box" in message
    laptop.sc("stop")
    laptop.start("box")
    assert laptop.inside("echo free") == "free\n"
