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


def test_new_limits_keep_the_container_and_a_new_one_keeps_the_agents_files(docker_laptop):
    laptop = docker_laptop
    laptop.start("box")
    laptop.sc("exec", "--root", "--", "install", "-d", "-m", "777", "/srv/app")
    laptop.inside("git worktree add -q /tmp/wt; echo a > /tmp/wt/a; echo b > /var/tmp/b; echo c > /srv/app/c")
    laptop.sc("stop")
    laptop.write(".sc/config.toml", "[resources]\nmemory_gb = 0.5\n")
    laptop.sc("policy", "apply")
    laptop.start("box")
    [record] = laptop.records()
    name = f"sandcastle-{record['id']}"
    assert docker("inspect", "--format={{.HostConfig.Memory}}", name).stdout == f"{2**29}\n"
    assert laptop.inside("cat /tmp/wt/a /var/tmp/b /srv/app/c").split() == ["a", "b", "c"]

    # A container as earlier versions made it, with its temporary folders in its own layer.
    laptop.sc("stop")
    image = docker("inspect", "--format={{.Image}}", name).stdout.strip()
    docker("rm", name)
    script = """mkdir /tmp/closed; echo d > /tmp/closed/d; ln /tmp/closed/d /var/tmp/d; chmod 0 /tmp/closed
        ln -s /etc/passwd /tmp/link; echo e > /run/lock/e; echo f > /data/f"""
    options = ["--network=none", "--label=sandcastle.options=earlier", "--volume=/data", "--user=0"]
    as_agent = f"chmod 777 /data; setpriv --reuid=1000 --regid=1000 --clear-groups sh -ec '{script}'"
    docker("run", f"--name={name}", *options, image, "sh", "-ec", as_agent)
    assert "/var/tmp/previous-container" in laptop.start("box").stderr
    kept = "/tmp/wt/a /var/tmp/b /tmp/closed/d /var/tmp/d /var/tmp/previous-container/{run/lock/e,data/f}"
    assert laptop.inside(f"chmod 700 /tmp/closed; cat {kept}; rm {kept}").split() == list("abddef")
    assert laptop.inside("readlink /tmp/link; stat -c %a /tmp /var/tmp").split() == [
        "/etc/passwd",
        "1777",
        "1777",
    ]
    laptop.sc("rm", "--force")
    assert record["id"] not in docker("ps", "--all").stdout + docker("volume", "ls").stdout
