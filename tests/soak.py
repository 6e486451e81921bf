"""`scripts/test soak`: mixed traffic on an EC2 host, while its link, the daemon and the host agent fail."""

import contextlib
import http.client
import random
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from aiohttp import web

from tests.lab import busy_agent
from tests.lab.model import ScriptedModel, give_keys
from tests.lab.ports import run_dev_server, send
from tests.lab.waiting import wait_until

SECONDS = 600
# A process that keeps being killed cannot be seen to grow, so the host agent is spared at the end.
SPARED_SECONDS = 200
TOKEN = "made-up-Soak4Token9Value2Here7"


async def echo(request):
    return web.Response(text=f"key: {request.headers['x-key']}")


async def files(request):
    await request.read()
    return web.Response(body=bytes(2**23 if "/down/" in request.path else 1))


def inventory(instance):
    """All that a sandbox could leave on its host."""
    listings = {
        "processes": "ps -eo args | grep -E 'host_agent|guest.py|shim|busy_agent|claude' | grep -v grep",
        "mounts": "cut -d' ' -f2 /proc/mounts",
        "containers": "docker ps --all --quiet; docker volume ls --quiet",
        "folders": "ls -d /home/admin/.local/state/sandcastle/hosted/* /dev/shm/sandcastle-*/*/",
    }
    return {name: sorted(instance.run(script).splitlines()) for name, script in listings.items()}


def sizes(instance, agent_pid):
    """The least of several looks, since traffic is in flight."""

    def look():
        found = {}
        for name, pid in {"host agent": agent_pid, "guest": "$(pgrep -nf '[g]uest.py')"}.items():
            script = f"cd /proc/{pid}; awk '/^(RssAnon|Threads)/ {{print $2}}' status; ls fd | wc -l"
            kilobytes, threads, descriptors = map(int, instance.run(script).split())
            found |= {
                f"{name}, MB": kilobytes / 1000,
                f"{name}, threads": threads,
                f"{name}, files": descriptors,
            }
        time.sleep(1)
        return found

    looks = [look() for _ in range(10)]
    return {name: min(each[name] for each in looks) for name in looks[0]}


def use_from_the_laptop(laptop, url, deadline):
    """Returns the prompts that were accepted."""
    accepted, number = [], 0
    while time.monotonic() < deadline:
        number += 1
        if not laptop.sc("prompt", "-s", "box", "-d", f"task {number}.", check=False).returncode:
            accepted.append(f"task {number}.")
        for command in (["exec", "-s", "box", "--", "true"], ["ports", "box"], ["pull", "-s", "box"], ["ls"]):
            laptop.sc(*command, check=False)
        with contextlib.suppress(OSError, http.client.HTTPException):
            send(url).read()
        time.sleep(10)
    return accepted


def test_nothing_gets_out_is_lost_grows_or_is_left(warm_ec2_laptop, world):
    laptop, model, chance = warm_ec2_laptop, ScriptedModel(world), random.Random()
    world.sites |= {"echo.test": echo, "files.test": files}
    laptop.commit(".sc/allowlist.txt", "echo.test\nfiles.test\ntunnel pinned.test\n")
    give_keys(laptop)
    laptop.sc("secret", "set", "TOKEN", "--domain", "echo.test", stdin=TOKEN)
    laptop.start("neighbour", "--on", "ec2")  # so that the host is still there afterwards
    [instance] = laptop.cloud.living()
    before = inventory(instance)
    laptop.start("box", "--on", "ec2")
    [record] = [each for each in laptop.records() if each["name"] == "box"]
    agent_pid = f"$(cut -d' ' -f1 /dev/shm/sandcastle-*/{record['id']}/agent.pid)"
    laptop.sc("prompt", "-s", "box", "Warm up.")
    url = run_dev_server(laptop, "box", 3000)
    start = "cat > ~/busy_agent.py; setsid --fork python3 ~/busy_agent.py </dev/null >~/busy.log 2>&1"
    laptop.inside(start, sandbox="box", stdin=Path(busy_agent.__file__).read_text())
    assert all(before[kind] != found for kind, found in inventory(instance).items() if kind != "mounts")

    def cut_the_link():
        """The laptop's alone, as its sleep would."""
        admitted = instance.admitted
        instance.admit([])
        instance.run("ss -K state established sport = :22; pkill -KILL sshd-session", check=False)
        time.sleep(chance.uniform(1, 15))
        instance.admit(admitted)

    def kill_the_host_agent():
        instance.run(f"kill -KILL {agent_pid}")

    done, deadline = Counter(), time.monotonic() + SECONDS

    def fail_until(end, failures):
        while time.monotonic() < end:
            failure = chance.choice(failures)
            failure()
            done[failure.__name__] += 1
            time.sleep(chance.uniform(5, 20))

    with ThreadPoolExecutor() as pool:
        using = pool.submit(use_from_the_laptop, laptop, url, deadline)
        fail_until(deadline - SPARED_SECONDS, [cut_the_link, laptop.kill_daemon, kill_the_host_agent])
        fail_until(deadline - SPARED_SECONDS * 0.8, [cut_the_link, laptop.kill_daemon])
        early = sizes(instance, agent_pid)
        fail_until(deadline, [cut_the_link, laptop.kill_daemon])
        late, prompts = sizes(instance, agent_pid), using.result()
    laptop.inside("touch ~/enough; until [ -e ~/done ]; do sleep 1; done", sandbox="box")
    wait_until(lambda: prompts[-1] in laptop.sc("wait", "-s", "box").stdout, "the last reply", 300)
    print(dict(done), early, late, f"{len(world.requests)} requests, {len(prompts)} prompts", sep="\n")
    assert len(done) == 3

    replies = laptop.inside("cat ~/replies", sandbox="box")
    assert "key: " in replies and "forbidden.test is not on the allowlist" in replies and TOKEN not in replies
    assert not world.seen("forbidden.test") and "forbidden.test" not in world.queries
    assert {each.domain for each in world.requests if TOKEN in str(each.headers)} == {"echo.test"}

    logged = {(each["domain"], each.get("path")) for each in laptop.log("-s", "box")}
    arrived = {(each.domain, each.target) for each in world.seen("echo.test") + world.seen("files.test")}
    assert len(arrived) > SECONDS and not arrived - logged
    laptop.sc("log", "-s", "box", "--verify")
    heard = "\n".join(model.calls[-1].prompts)
    assert [heard.count(each) for each in prompts] == [1] * len(prompts)
    commits = laptop.inside("cat ~/commits", sandbox="box").split()

    assert not {name: (early[name], size) for name, size in late.items() if size > early[name] * 1.1 + 4}

    laptop.sc("rm", "box", "-y")
    assert laptop.git("log", "--reverse", "--format=%s", "main..sc/box").split() == commits
    assert inventory(instance) == before
