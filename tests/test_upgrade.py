"""Makes state with each released version, then opens, resumes and removes it all with today's code."""

import contextlib
import json

import pytest

from tests.lab.mirrors import BASE_IMAGE
from tests.lab.model import ANTHROPIC_KEY, ScriptedModel
from tests.lab.ssh_host import give_access
from tests.lab.supplies import RELEASES, released_source

TOKEN = "made-up-token-0123456789"
CALL = 'curl -s -H "Authorization: Bearer $API" https://allowed.test/'
WORK = f"""echo $SC_SANDBOX > committed.txt; git add .; git commit -qm "By $SC_SANDBOX"
echo draft > draft.txt; echo note > ~/note.txt; {CALL}; curl -s https://refused.test/"""
HOSTS = [
    "bubblewrap",
    pytest.param("docker", marks=pytest.mark.root),
    pytest.param("ssh", marks=pytest.mark.root),
    pytest.param("ec2", marks=pytest.mark.ec2),
]


@pytest.fixture(params=HOSTS)
def any_laptop(request, world):
    fixture = {"docker": "docker_laptop", "ec2": "warm_ec2_laptop"}.get(request.param, "laptop")
    laptop = request.getfixturevalue(fixture)
    laptop.on = request.param if request.param == "ec2" else "local"
    if request.param == "ssh":
        laptop.on = give_access(laptop, request.getfixturevalue("ssh_host"))
    return laptop


@contextlib.contextmanager
def running_release(laptop, commit):
    today = laptop.env
    laptop.env = today | {"PYTHONPATH": str(released_source(commit))}
    try:
        yield
    finally:
        laptop.env = today


def check_that_root_installs_last_until_the_image_changes(laptop, name):
    def configure(config):
        laptop.sc("stop", name)
        laptop.write(".sc/config.toml", config)
        laptop.sc("policy", "apply", "-s", name, "-y")

    laptop.inside("echo scratch > /tmp/scratch", sandbox=name)
    configure('image = "images.lab.test/missing"\n')
    for _ in range(2):
        assert "Check `image`" in laptop.refused("start", name, "-d", "-y")
    configure("[resources]\nmemory_gb = 1\n")
    laptop.start(name)
    laptop.inside("installed", sandbox=name)
    configure(f'image = "{BASE_IMAGE}"\n')
    assert "has a new container" in laptop.start(name).stderr
    assert laptop.inside("command -v installed || cat /tmp/scratch", sandbox=name) == "scratch\n"


@pytest.mark.parametrize("release", RELEASES)
def test_what_a_release_stored_opens_resumes_and_is_removed(any_laptop, world, release):
    laptop, model = any_laptop, ScriptedModel(world)
    with running_release(laptop, release):
        laptop.sc("secret", "set", "ANTHROPIC_API_KEY", stdin=ANTHROPIC_KEY)
        laptop.sc("secret", "set", "API", "--domain", "allowed.test", stdin=TOKEN)
        for name in ("running", "stopped", "removed"):
            laptop.start(name, "--on", laptop.on)
            laptop.inside(WORK, sandbox=name)
        laptop.sc("prompt", "-s", "stopped", "remember the walrus")
        cost = laptop.status("stopped")["model_cost"]
        placeholder = laptop.inside("echo $API", sandbox="stopped")
        on_docker = laptop.status("stopped")["runtime"] == "docker"
        for name in ("running", "stopped") if on_docker else ():
            laptop.sc("exec", "-s", name, "--root", "--", "cp", "/bin/true", "/usr/local/bin/installed")
        laptop.inside("echo scratch > /tmp/scratch", sandbox="stopped")
        laptop.sc("stop", "stopped")
        laptop.sc("rm", "removed", "-y")
        assert not list(laptop.home.glob(".local/state/sandcastle/history/*/record.json")), "today's code ran"

    assert {each["name"]: each["state"] for each in laptop.sandboxes()} == {
        "running": "running",
        "stopped": "stopped",
    }
    assert {row["name"] for row in json.loads(laptop.sc("secret", "ls", "--json").stdout)} == {
        "ANTHROPIC_API_KEY",
        "API",
    }
    for name in ("running", "stopped", "removed"):
        assert "refused.test" in {entry["domain"] for entry in laptop.log("-s", name)}
        laptop.sc("log", "--verify", "-s", name)
        assert "committed.txt" in laptop.sc("report", "-s", name).stdout

    # The release's own host agent still serves this one.
    laptop.sc("allow", "later.test")
    assert "later.test" in laptop.inside("curl -sf https://later.test/", sandbox="running")
    laptop.sc("cp", "README.md", "running:copied.md")
    assert "draft.txt" in laptop.sc("diff", "--stat", "-s", "running").stdout
    assert "You said: hello" in laptop.sc("prompt", "-s", "running", "hello").stdout
    laptop.start("running")

    laptop.start("stopped")
    assert laptop.inside("cat ~/note.txt; echo $API", sandbox="stopped") == f"note\n{placeholder}"
    assert laptop.status("stopped")["model_cost"] == cost > 0
    laptop.inside(CALL, sandbox="stopped")
    assert world.seen("allowed.test")[-1].headers["authorization"] == f"Bearer {TOKEN}"
    laptop.sc("prompt", "-s", "stopped", "and now?")
    assert model.calls[-1].prompts == ["remember the walrus", "and now?"]
    laptop.sc("log", "--verify", "-s", "stopped")
    assert laptop.inside("cat /tmp/scratch", sandbox="stopped") == "scratch\n"
    if on_docker:
        laptop.inside("installed", sandbox="stopped")
    if on_docker and laptop.on == "local":
        check_that_root_installs_last_until_the_image_changes(laptop, "running")

    for name in ("running", "stopped"):
        laptop.sc("rm", name, "-y")
    for name in ("running", "stopped", "removed"):
        assert laptop.git("log", "-1", "--format=%s", f"sc/{name}") == f"By {name}"
        [ref] = laptop.git(
            "for-each-ref", "--format=%(refname)", f"refs/sandcastle/{name}-*/uncommitted"
        ).split()
        assert laptop.git("show", f"{ref}:draft.txt") == "draft"
    assert laptop.sc("ls").stdout == ""
