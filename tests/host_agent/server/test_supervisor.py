import os
import signal
import subprocess
import sys
from pathlib import Path

from tests.lab.waiting import wait_until


def folder_of(laptop):
    [record] = laptop.records()
    return laptop.home / ".local/state/sandcastle/hosted" / record["id"]


def test_a_start_that_is_killed_while_it_waits_leaves_no_lock_held(laptop):
    laptop.start()
    laptop.sc("stop")
    folder, last = folder_of(laptop), laptop.host_pid("supervisor")
    command = [sys.executable, "-m", "host_agent", "up", folder.name]
    with (folder / "launch.json").open() as launch:
        up = subprocess.Popen(command, stdin=launch, env=laptop.env, cwd=laptop.home)
    wait_until(lambda: laptop.host_pid("supervisor") != last, "the supervisor")
    up.kill()
    up.wait()
    laptop.run("flock", "--nonblock", folder / "lock", "true")


def test_a_start_waits_for_a_sandbox_that_is_stopping_itself(laptop):
    laptop.start("box")
    stubborn = "trap 'touch ~/asked' TERM HUP; touch ~/ready; while :; do sleep 0.1; done"
    laptop.inside(f'setsid --fork sh -c "{stubborn}" &>/dev/null; until [ -e ~/ready ]; do sleep 0.1; done')
    os.kill(stopping := laptop.host_pid("agent"), signal.SIGTERM)  # as at the end of its lease
    wait_until((folder_of(laptop) / "files/home/asked").exists, "its processes to be asked to end")
    laptop.start("box")
    assert laptop.host_pid("agent") != stopping and laptop.inside("echo running") == "running\n"


def test_a_host_agent_that_can_never_start_again_stops_its_sandbox(laptop):
    # Its real pauses would add up to over half a minute.
    hurry = """from host_agent import __main__
from host_agent.server import supervisor
supervisor._RESTART_DELAYS = (0, 0)
__main__.main()"""
    laptop.start()
    laptop.sc("stop")
    folder = folder_of(laptop)
    laptop.run(sys.executable, "-c", hurry, "up", folder.name, stdin=(folder / "launch.json").read_text())
    Path(f"/dev/shm/sandcastle-{os.getuid()}/{folder.name}/lease-run.json").write_text("damaged")

    os.kill(laptop.host_pid("agent"), signal.SIGKILL)

    state = [sys.executable, "-m", "host_agent", "state", folder.name]
    wait_until(lambda: laptop.run(*state).stdout == "{}\n", "the sandbox to stop", 180)
    assert 0 < (folder / "host-agent.log").read_text().count("The host agent failed") <= 2
