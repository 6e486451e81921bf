import subprocess

from tests.lab.aws.fixtures import log_in
from tests.lab.seal import BRIDGE, SPARE_ADDRESSES
from tests.lab.waiting import wait_until

END_SSH_SESSIONS = "pkill -KILL sshd-session"


def test_the_link_comes_back_and_the_disk_outlasts_each_stop(warm_ec2_laptop):
    laptop, cloud = warm_ec2_laptop, warm_ec2_laptop.cloud
    laptop.start("--on", "ec2")
    [instance] = cloud.living()
    laptop.inside("echo kept > file; tmux new -d 'sleep 1000'")
    pid = wait_until(lambda: laptop.inside("pgrep -x sleep", check=False), "the session")

    calls = len(cloud.calls)
    laptop.inside("true")
    assert len(cloud.calls) == calls, "a live link needs no AWS"

    instance.run(END_SSH_SESSIONS)
    log_in(laptop, "LABEXPIRED")
    assert laptop.inside("pgrep -x sleep") == pid

    # The laptop wakes on another network, and its old link says nothing.
    log_in(laptop)
    cloud.laptop_address = SPARE_ADDRESSES[0]
    instance.run(f"ip route add blackhole {instance.admitted[0]}")
    route = [instance.address, "dev", BRIDGE, "src", cloud.laptop_address]
    subprocess.run(["ip", "route", "add", *route], check=True)
    assert laptop.inside("pgrep -x sleep") == pid
    assert instance.admitted == [f"{SPARE_ADDRESSES[0]}/32"]
    laptop.sc("stop")
    subprocess.run(["ip", "route", "del", *route], check=True)
    cloud.laptop_address = "10.77.0.1"

    assert instance.state == "stopped"
    [status] = laptop.sandboxes()
    assert status["state"] == "stopped" and status["disk_cost_monthly"] == 4
    assert status["cost_is_current"] and status["host_cost"] > 0
    assert "~$4.00/month" in laptop.sc("ls").stdout
    log_in(laptop, "LABEXPIRED")
    assert "aws sso login" in laptop.refused("start", "-dy")
    log_in(laptop)
    addresses = {instance.address}
    for _ in range(2):
        laptop.start()
        addresses.add(instance.address)
        assert laptop.inside("cat file; sync") == "kept\n"
        instance.stop()  # as from the console
    assert len(addresses) == 3 and len(cloud.instances) == 1

    # Gone from AWS altogether.
    [name] = cloud.instances
    instance.terminate()
    for reservation in cloud.backend().reservations.values():
        cloud.backend().terminate_instances([name])
        reservation.instances.clear()
    assert "sc rm --force" in laptop.refused("start", "-dy")
    assert "stopped (host terminated)" in laptop.sc("ls").stdout
    for command in (["diff"], ["exec", "--", "true"]):
        assert "was terminated" in laptop.refused(*command)
    log_in(laptop, "LABELSEWHERE")
    assert "account 123456789012" in laptop.refused("rm", "--force", "-y")
    log_in(laptop)
    laptop.sc("rm", "--force", "-y")
    assert len(cloud.instances) == 1 and not cloud.groups() and not laptop.records()


def test_the_watchdog_stops_what_a_hung_host_agent_does_not(warm_ec2_laptop):
    laptop = warm_ec2_laptop
    laptop.start("hung", "--on", "ec2")
    laptop.start("well", "--on", "ec2")
    laptop.inside("echo kept > file", sandbox="hung")
    [instance] = laptop.cloud.living()
    folders = {each["name"]: f"/dev/shm/sandcastle-1000/{each['id']}" for each in laptop.records()}
    watchdog = "python3 /usr/local/lib/sandcastle/watchdog.py"
    an_hour_passes = "echo 0 > /run/sandcastle-watchdog/last-needed"
    status = laptop.status("hung")
    assert 11 * 3600 < status["seconds_left"] <= 12 * 3600
    assert 0 < int(instance.run(f"echo $(($(cat {folders['hung']}/deadline) - $(date +%s)))")) <= 1800

    instance.run(f"cd {folders['hung']}; kill -STOP $(cut -d' ' -f1 agent.pid); echo 0 > deadline")
    instance.run(f"{watchdog}; {an_hour_passes}; {watchdog}")
    assert {each["name"]: each["state"] for each in laptop.sandboxes()} == {
        "hung": "stopped",
        "well": "running",
    }
    assert "secrets.json" not in instance.run(f"ls {folders['hung']}")

    laptop.sc("start", "-dy", "well", "--ttl", "1s", check=False)  # it may end before the start does
    wait_until(lambda: "deadline" not in instance.run(f"ls {folders['well']}"), "the lease to end")
    instance.run(f"{an_hour_passes}; {watchdog}", check=False)
    wait_until(lambda: instance.state == "stopped", "the host to power off")
    assert {each["state"] for each in laptop.sandboxes()} == {"stopped"}
    laptop.start("hung")
    assert laptop.inside("cat file", sandbox="hung") == "kept\n"
    assert "stopped (out of time)" in laptop.sc("ls").stdout
