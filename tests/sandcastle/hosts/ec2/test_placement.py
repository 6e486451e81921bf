import os
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from sandcastle import Sandbox
from sandcastle.api import creation
from sandcastle.hosts.ec2.placement import best_fit
from sandcastle.state.machines import Machine


def machine(name, **changes):
    usual = {"repository": Path("/shop"), "repo_name": "shop", "dedicated": False, "profile": None}
    usual |= {"account": "1", "owner": "user/a", "region": "us-east-1", "instance_type": "m7i.large"}
    return Machine(id=name, **usual | {"disk_gb": 50, "hourly_price": 0.1, "provisioned": True} | changes)


@pytest.mark.parametrize(
    "unfit",
    [
        {"repository": Path("/other")},
        {"dedicated": True},
        {"retired": True},
        {"sandboxes": ["a", "b"]},
        {"account": "2"},
        {"region": "eu-west-1"},
        {"instance_type": "m7i.xlarge"},
    ],
    ids=str,
)
def test_a_host_that_does_not_fit_is_not_joined(unfit):
    assert best_fit(machine("new"), [machine("old", **unfit)], {"old"}, 2).id == "new"


def test_a_running_host_comes_before_a_stopped_one_and_that_before_a_new_one():
    hosts = [machine("stopped", sandboxes=["a"]), machine("running")]
    assert best_fit(machine("new"), hosts, {"running"}, 2).id == "running"
    assert best_fit(machine("new"), hosts[:1], set(), 2).id == "stopped"
    assert best_fit(machine("new", dedicated=True), hosts, {"running"}, 2).id == "new"


def test_twenty_sandboxes_start_at_once_on_three_hosts(warm_ec2_laptop):
    laptop, cloud = warm_ec2_laptop, warm_ec2_laptop.cloud
    laptop.configure('host = "ec2"', "[aws]\nsandboxes_per_host = 7")
    names = [f"box-{number}" for number in range(20)]

    with ThreadPoolExecutor(20) as pool:
        list(pool.map(laptop.start, names))
        assert {each["name"]: each["state"] for each in laptop.sandboxes()} == dict.fromkeys(names, "running")
        shares = Counter(each["placement"]["machine"] for each in laptop.records())
        assert sorted(shares.values()) == [6, 7, 7] and len(cloud.instances) == 3
        assert sum(len(each.run("docker ps -q").split()) for each in cloud.living()) == 20
        list(pool.map(lambda name: laptop.sc("rm", name), names))

    assert not cloud.living() and not cloud.groups() and not laptop.records()


def test_a_kept_host_is_stopped_and_used_again_until_gc(warm_ec2_laptop, kill_after):
    laptop, cloud = warm_ec2_laptop, warm_ec2_laptop.cloud
    laptop.configure('host = "ec2"', "[aws]\nkeep_host = true")
    laptop.start("first")
    [(name, kept)] = cloud.instances.items()
    laptop.sc("stop")
    laptop.sc("rm", "--force")
    assert kept.state == "stopped" and name in laptop.sc("ls").stdout

    laptop.start("second")
    assert len(cloud.instances) == 1
    assert len(kept.run("docker ps -aq").split()) == 1, "what was removed while the host was off has gone"
    kill_after(laptop, "RunInstances", "start", "alone", "-dy", "--dedicated")
    assert len(cloud.living()) == 2
    laptop.sc("gc", "-y")
    assert cloud.living() == [kept] and kept.state == "running"

    laptop.sc("rm")
    assert kept.state == "stopped"
    laptop.sc("gc", "-y")
    assert not cloud.living() and not cloud.groups()


def test_a_start_with_no_name_does_not_take_over_one_in_progress(api_laptop):
    with api_laptop.spawn("start", "-dy", "--on", "ec2") as slow:
        assert any("Waiting for the host" in line for line in slow.stderr)
        try:
            assert "on local" in api_laptop.start().stdout
            api_laptop.sc("gc", "--force")
        finally:
            slow.kill()
    assert len(api_laptop.records()) == 2 and api_laptop.cloud.living()


def test_two_starts_that_make_up_one_name_both_succeed(offline_laptop, monkeypatch):
    monkeypatch.setattr(os, "environ", offline_laptop.env)
    names = iter(["same", "same", "other"])
    monkeypatch.setattr(creation, "invent_name", lambda taken: next(names))
    monkeypatch.setattr(creation, "resume", lambda *_: None)
    made = [Sandbox.create(repo=offline_laptop.repo, on="local").name for _ in range(2)]
    assert made == ["same", "other"]
