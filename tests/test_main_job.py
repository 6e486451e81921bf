"""The README's script, from a wheel installed outside the checkout, on each kind of host."""

import json
import subprocess
import sys
import sysconfig
import venv

import pytest

from tests.lab.model import ANTHROPIC_KEY, OPENAI_KEY, Run, Say, ScriptedModel
from tests.lab.supplies import CHECKOUT

VERCEL_TOKEN = "LabVercelToken4567890abc"


@pytest.fixture(scope="module")
def installed_sc(sealed_world, tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed")
    build = [sys.executable, "-m", "hatchling", "build", "--target=wheel", f"--directory={folder}"]
    subprocess.run(build, cwd=CHECKOUT, check=True)
    venv.create(folder / "venv", symlinks=True)
    pip = [
        sys.executable,
        "-m",
        "pip",
        f"--python={folder}/venv/bin/python",
        "install",
        "--no-deps",
        "--no-index",
    ]
    subprocess.run([*pip, *folder.glob("*.whl")], check=True, env={})
    # The libraries are borrowed from the tests' own environment. The checkout is not on this path.
    [site] = folder.glob("venv/lib/*/site-packages")
    (site / "libraries.pth").write_text(sysconfig.get_path("purelib"))
    return folder / "venv/bin/sc"


@pytest.mark.parametrize(
    ("fixture", "options", "runtime"),
    [
        pytest.param("laptop", "--on local --runtime bubblewrap", "bubblewrap", id="bubblewrap"),
        pytest.param(
            "docker_laptop", "--on local --runtime docker", "docker", id="docker", marks=pytest.mark.root
        ),
        pytest.param("ec2_laptop", "--on ec2", "docker", id="ec2", marks=pytest.mark.root),
    ],
)
def test_the_main_job(installed_sc, world, request, fixture, options, runtime):
    laptop = request.getfixturevalue(fixture)
    laptop.command = [installed_sc]
    del laptop.env["PYTHONPATH"]
    head = laptop.commit("unpushed.txt", "Only on the laptop.\n")
    model = ScriptedModel(world)
    for agent in ("claude", "codex"):
        commit = f"touch test_{agent}.py && git add test_{agent}.py && git commit -m 'Add a test, by {agent}'"
        model.on(f"{agent}, add a test", Run(commit), Say("Committed."))

    keys = {"ANTHROPIC_API_KEY": ANTHROPIC_KEY, "OPENAI_API_KEY": OPENAI_KEY, "VERCEL_TOKEN": VERCEL_TOKEN}
    for name, value in keys.items():
        laptop.sc("secret", "set", name, stdin=value)
    started = laptop.sc("start", *options.split(), "-d")
    [sandbox] = laptop.sandboxes()
    branch = f"sc/{sandbox['name']}"
    assert (sandbox["state"], sandbox["runtime"], sandbox["branch"]) == ("running", runtime, branch)
    assert "✓ Copying the repository (" in started.stderr

    assert f"On branch {branch}" in laptop.sc("exec", "--", "git", "status").stdout
    assert laptop.inside("git rev-parse HEAD").strip() == head

    assert "Committed." in laptop.sc("prompt", "claude, add a test and commit it").stdout
    assert "Committed." in laptop.sc("prompt", "--agent", "codex", "codex, add a test and commit it").stdout

    refusal = laptop.sc("exec", "--", "curl", "https://example.com").stdout
    assert "example.com is not on the allowlist" in refusal and "sc allow example.com" in refusal
    assert not world.seen("example.com")

    laptop.inside('curl --fail -H "Authorization: Bearer $VERCEL_TOKEN" https://api.vercel.com/v2/user')
    assert world.seen("api.vercel.com")[0].headers["authorization"] == f"Bearer {VERCEL_TOKEN}"
    visible = laptop.inside("env; find ~ /workspace /tmp -type f -size -5M -exec cat {} +", stdin=b"")
    assert not [name for name, value in keys.items() if value.encode() in visible]

    laptop.sc("pull")
    assert laptop.git("log", "--format=%s", f"main..{branch}").splitlines() == [
        "Add a test, by codex",
        "Add a test, by claude",
    ]

    laptop.sc("stop")
    assert [each["state"] for each in laptop.sandboxes()] == ["stopped"]
    laptop.sc("start", "-d")
    assert sandbox["name"] in laptop.sc("ls").stdout
    assert laptop.inside("ls test_*").split() == ["test_claude.py", "test_codex.py"]
    assert not [name for name, value in keys.items() if value in json.dumps(laptop.log())]
    laptop.sc("rm")
    assert laptop.sandboxes() == []
    assert fixture != "ec2_laptop" or not laptop.cloud.living()
