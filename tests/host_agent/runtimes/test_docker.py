import json

from tests.lab.docker_engine import docker
from tests.lab.fence import TOKEN
from tests.lab.mirrors import BASE_IMAGE

TOOLS = "git git-lfs gh tmux curl unzip rsync sshd cc make python3 uv node npm"


def test_the_container_is_hardened_limited_and_gone_after_removal(docker_laptop):
    laptop = docker_laptop
    laptop.write(".sc/config.toml", "[resources]\nmemory_gb = 0.25\ncpus = 0.5\nprocesses = 64\n")
    laptop.start("box")
    laptop.sc("secret", "set", "TOKEN", "--domain", "a.test", stdin=TOKEN)
    [record] = laptop.records()
    described = docker("inspect", f"sandcastle-{record['id']}").stdout
    [container] = json.loads(described)
    wanted = {
        "NetworkMode": "none",
        "Privileged": False,
        "Memory": 2**28,
        "NanoCpus": 5 * 10**8,
        "PidsLimit": 64,
    }
    assert {key: container["HostConfig"][key] for key in wanted} == wanted
    assert TOKEN not in described
    bound = [mount for mount in container["Mounts"] if mount["Type"] == "bind"]
    assert all(not mount["RW"] and "/sandcastle/" in mount["Source"] for mount in bound)

    assert "trixie" in laptop.inside("cat /etc/os-release")
    assert len(laptop.inside(f"command -v {TOOLS}").split()) == len(TOOLS.split())
    assert laptop.sc("exec", "--", "python3", "-c", "b'x' * 2**29", check=False).returncode == 137
    fork = "import os, time\nfor n in range(99):\n  os.fork() or (time.sleep(1), os._exit(0))"
    assert "Resource temporarily unavailable" in laptop.refused("exec", "--", "python3", "-c", fork)

    laptop.sc("rm")
    assert record["id"] not in docker("ps", "--all").stdout + docker("volume", "ls").stdout


def test_an_image_of_the_users_own_gets_only_what_it_lacks_and_is_cached(docker_laptop):
    laptop = docker_laptop
    laptop.write(".sc/config.toml", f'image = "{BASE_IMAGE}"\n')
    laptop.start("one")
    assert laptop.inside("command -v git tmux node || true").split() == ["/usr/bin/git", "/usr/bin/tmux"]
    assert "Building" not in laptop.start("two").stderr


def test_an_image_that_does_not_exist_leaves_nothing(docker_laptop):
    docker_laptop.write(".sc/config.toml", 'image = "images.lab.test/missing"\n')
    assert "Check `image`" in docker_laptop.refused("start", "-d", "-y")
    assert docker_laptop.sandboxes() == []
