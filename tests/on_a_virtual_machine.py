"""`scripts/test vm`: the EC2 path on a machine with a real kernel, systemd, cloud-init and power button."""

import json
import time

import pytest

from tests.lab.aws.virtual_instance import VirtualInstance
from tests.lab.model import Run, Say, ScriptedModel, give_keys
from tests.lab.waiting import wait_until


def on_host(laptop, instance, script, **options):
    """As the host's login user, through OpenSSH, with the key that `sc` has pinned."""
    [file] = laptop.home.rglob("machine.json")
    known = laptop.home / "pinned"
    known.write_text(f"{instance.address} {json.loads(file.read_text())['host_key']}\n")
    ssh = ["ssh", "-F", "none", "-o", f"UserKnownHostsFile={known}", "-o", "StrictHostKeyChecking=yes"]
    return laptop.run(
        *ssh, "-i", file.parent / "login-key", f"admin@{instance.address}", script, **options
    ).stdout


@pytest.fixture
def vm_laptop(prepared_disk, ec2_laptop, world, tmp_path):
    ec2_laptop.cloud.make_instance = lambda name, data: VirtualInstance(
        tmp_path / name, world, data, prepared_disk
    )
    yield ec2_laptop
    for instance in ec2_laptop.cloud.instances.values():
        print(instance.console[-4000:])  # shown if the test failed


@pytest.mark.timeout(7200)
def test_a_host_boots_works_powers_itself_off_and_resumes(vm_laptop, world):
    laptop, model = vm_laptop, ScriptedModel(world)
    model.on("add a test", Run("touch test_shop.py; git add .; git commit -m Test"), Say("Added."))
    laptop.configure(tables='[lease]\nidle = "3m"')
    give_keys(laptop)
    laptop.sc("secret", "set", "VERCEL_TOKEN", stdin="a-made-up-vercel-token")

    print(laptop.start("box", "--on", "ec2").stderr)

    [instance] = laptop.cloud.living()
    assert "Added." in laptop.sc("prompt", "add a test").stdout
    assert "sc allow example.com" in laptop.inside("curl -sS https://example.com")
    assert not world.seen("example.com")
    laptop.inside('curl -fsS -H "Authorization: Bearer $VERCEL_TOKEN" https://api.vercel.com/v2/user')
    assert world.seen("api.vercel.com")[0].headers["authorization"] == "Bearer a-made-up-vercel-token"
    laptop.sc("pull")
    assert laptop.git("log", "-1", "--format=%s", "sc/box") == "Test"
    assert "docker-default (enforce)" in laptop.inside("echo kept > file; cat /proc/self/attr/current")
    user = laptop.spawn("exec", "--", "sleep", "10000")
    on_host(laptop, instance, "sudo cloud-init schema --system && cloud-init status")
    assert on_host(laptop, instance, "systemctl is-enabled apt-daily-upgrade.timer") == "enabled\n"

    # An upgrade restarts the engine, and the laptop goes away.
    pid = laptop.inside("tmux new -d 'tail -f /dev/null'; pgrep -x tail")
    on_host(laptop, instance, "sudo systemctl restart docker; sudo pkill sshd-session", check=False)
    user.communicate()
    time.sleep(20)  # logind cleans up after a user ten seconds after their last session
    assert laptop.inside("pgrep -x tail") == pid

    wait_until(lambda: instance.state == "stopped", "the host to power itself off", 900)
    assert "StopInstances" not in laptop.cloud.calls
    assert [each["state"] for each in laptop.sandboxes()] == ["stopped"]

    print(laptop.start().stderr)
    assert laptop.inside("cat file") == "kept\n"
    laptop.sc("prompt", "and now?")
    assert model.calls[-1].prompts == ["add a test", "and now?"]

    # The power button, with the sandbox running, and a start while the host is still going down.
    laptop.inside("echo unsynced > file")
    instance.stop()
    wait_until(lambda: laptop.sandboxes()[0]["state"] == "stopped", "sc to see it", 300)
    laptop.start()
    assert laptop.inside("cat file; rm file") == "unsynced\n"

    # As an ssh:// host, for a user who does not linger.
    laptop.run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", laptop.home / "own-key")
    add_user = "sudo useradd -m -p '*' dev && sudo -u dev sh -c 'mkdir ~/.ssh; cat > ~/.ssh/authorized_keys'"
    on_host(laptop, instance, add_user, stdin=(laptop.home / "own-key.pub").read_text())
    (laptop.home / ".ssh").mkdir(exist_ok=True)
    (laptop.home / "own-key").rename(laptop.home / ".ssh/id_ed25519")
    (laptop.home / "pinned").rename(laptop.home / ".ssh/known_hosts")
    address = f"ssh://dev@{instance.address}"
    assert "loginctl enable-linger" in laptop.sc("doctor", "--on", address, check=False).stdout
    on_host(laptop, instance, "sudo loginctl enable-linger dev")
    assert "loginctl enable-linger" not in laptop.sc("doctor", "--on", address, check=False).stdout

    laptop.sc("rm", "-y")
    assert not laptop.cloud.living() and not laptop.cloud.groups()
