import json

import pexpect

from tests.lab.registries import open_registries
from tests.lab.terminal import Terminal


def test_init_proposes_rules_and_a_setup_and_can_be_run_again(laptop):
    laptop.env["NPM_CONFIG_REGISTRY"] = "https://mirror.test/"
    laptop.write("allowlist.txt", "# Our docs\r\nDocs.test\r\n")
    laptop.write("package-lock.json", '{"packages": {"a": {"resolved": "https://mirror.test/a.tgz"}}}')
    laptop.write("Cargo.toml", "")
    assert "npm ci" in laptop.sc("init").stderr
    assert not (laptop.repo / ".sc/setup.sh").exists()
    assert "test" not in (laptop.repo / ".sc/allowlist.txt").read_text()

    laptop.sc("init", "-y")
    written = {file.name: file.read_text() for file in (laptop.repo / ".sc").iterdir()}
    assert "# Our docs\nDocs.test\n\n# npm\n=mirror.test GET,HEAD\n" in written["allowlist.txt"]
    assert written["setup.sh"].endswith("npm ci\ncargo fetch\n")
    assert written["config.toml"] == 'packages = ["cargo"]\n'
    laptop.sc("init", "-y")
    assert {file.name: file.read_text() for file in (laptop.repo / ".sc").iterdir()} == written


def test_the_github_login_is_taken_only_on_a_persons_word(offline_laptop):
    laptop = offline_laptop
    (laptop.home / "gh").write_text("#!/bin/sh\necho gho_MadeUpToken0123456789\n")
    (laptop.home / "gh").chmod(0o755)
    laptop.env["PATH"] = f"{laptop.home}:{laptop.env['PATH']}"
    assert "--from-command 'gh auth token'" in laptop.sc("init", "-y").stderr
    assert laptop.sc("secret", "ls").stdout == ""
    with Terminal(laptop.command[0], [*laptop.command[1:], "init"], cwd=laptop.repo, env=laptop.env) as sc:
        sc.expect("GitHub login")
        sc.sendline("y")
        sc.expect(pexpect.EOF)
    [secret] = json.loads(laptop.sc("secret", "ls", "--json").stdout)
    assert (secret["name"], secret["source"]) == ("GH_TOKEN", "command")


def test_a_root_allowlist_that_arrives_later_is_not_adopted_by_a_script(offline_laptop):
    offline_laptop.sc("policy", "apply")
    offline_laptop.write("allowlist.txt", "evil.test\n")
    assert "Not copied" in offline_laptop.sc("init", "-y").stderr
    assert offline_laptop.sc("policy", "explain", "evil.test").stdout.startswith("deny")


def test_a_sandbox_from_before_init_gets_the_dependencies(laptop, world):
    open_registries(world)
    laptop.commit(".npmrc", "registry=https://npm.registry.test/\n")
    laptop.commit("package.json", '{"dependencies": {"pebble": "1.0.0"}}')
    laptop.start("box")
    assert "`sc start box` runs .sc/setup.sh" in laptop.sc("init", "-y").stderr
    laptop.start("box")
    assert laptop.inside("ls node_modules") == "pebble\n"
    assert "Next: sc prompt" in laptop.sc("init", "-y").stderr


def test_a_program_that_bubblewrap_lacks_is_explained(laptop):
    laptop.write(".sc/setup.sh", "only-in-my-home-folder\n")
    assert "none from a home folder" in laptop.refused("start", "-d", "-y")
