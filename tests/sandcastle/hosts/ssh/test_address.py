import shutil

import pytest

from host_agent.util.files import SHIPPED
from tests.lab.ssh_host import give_access
from tests.lab.waiting import wait_until


def test_a_sandbox_outlasts_its_daemon_its_host_agent_and_an_upgrade(laptop, ssh_host, tmp_path):
    older = tmp_path / "older"
    for name in ("sandcastle", "host_agent", "container", "infra"):
        shutil.copytree(SHIPPED / name, older / name, ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copy(SHIPPED / "allowlist.txt", older)
    (older / "host_agent/of_an_older_version.py").touch()
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(laptop.env, "PYTHONPATH", str(older))
        laptop.start("--on", give_access(laptop, ssh_host))
    laptop.inside("tmux new -d 'sleep 1000'")
    pid = wait_until(lambda: laptop.inside("pgrep -x sleep", check=False), "the session")
    [record] = laptop.records()

    assert laptop.kill_daemon()
    ssh_host.run(f"kill -KILL $(cut -d' ' -f1 /dev/shm/sandcastle-1000/{record['id']}/agent.pid)")
    assert laptop.inside("pgrep -x sleep") == pid

    both = laptop.sc("exec", "--", "sh", "-c", "head -c 50M /dev/zero | tee /dev/stderr", stdin=b"")
    assert len(both.stdout) == len(both.stderr) == 50 * 2**20
    laptop.sc("stop")
    laptop.start()
    laptop.sc("rm")
