import json

from aiohttp import web

from tests.lab.github import GitHub
from tests.lab.model import Run, Say, ScriptedModel, give_keys
from tests.lab.waiting import wait_until

AGENTS = {"cart": "claude", "search": "codex", "login": "claude"}
UNTIL_NIGHT = "until curl -fs https://night.test; do sleep 1; done"


def test_three_sandboxes_open_pull_requests_with_the_laptop_gone(warm_ec2_laptop, world, tmp_path):
    laptop, model, github = warm_ec2_laptop, ScriptedModel(world), GitHub(world, tmp_path / "github")

    async def daytime(request):
        return web.Response(status=404)

    world.sites["night.test"] = daytime
    github.host(laptop)
    give_keys(laptop)
    laptop.write(".sc/allowlist.txt", "night.test\n")
    for name in AGENTS:
        work = f"touch {name}; git add .; git commit -m {name}; git push; gh pr create -t {name} -b Done"
        model.on(f"fix {name}", Run(UNTIL_NIGHT), Run(f"{UNTIL_NIGHT}; {work}"), Say(f"Opened {name}."))
        laptop.start(name, "--on", "ec2", "--budget", "50")
    for name, agent in AGENTS.items():
        laptop.sc("prompt", "-s", name, "--agent", agent, "-d", f"fix {name}")
    [instance] = laptop.cloud.living()
    admitted = instance.admitted

    instance.run("pkill -KILL sshd-session")
    instance.admit([])
    assert not github.pull_requests
    del world.sites["night.test"]
    wait_until(lambda: len(github.pull_requests) == 3, "the pull requests", 300)

    assert not instance.run("ss -Htn state established sport = :22")
    assert {each["headRefName"] for each in github.pull_requests} == {f"sc/{name}" for name in AGENTS}
    instance.admit(admitted)
    for name in AGENTS:
        assert f"Opened {name}." in laptop.sc("wait", "-s", name).stdout
        assert 0 < laptop.status(name)["model_cost"] < 1
        wait_until(lambda name=name: laptop.status(name)["host_cost"] > 0, "a cost that rounds above 0")
    sections = json.loads(laptop.sc("report", "-s", "cart", "--json").stdout)["sections"]
    assert "share" in str(sections["cost"]["lines"]) and sections["pushes"]["lines"]
