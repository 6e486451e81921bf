"""Real git pushes CI definitions, to hosts that would take anything."""

import json
import shutil

from tests.host_agent.gates.git.test_gate import COMMIT, answered
from tests.lab.git_server import GitServer
from tests.lab.github import GitHub

WORKFLOW = ".github/workflows/test.yml"


def teammate_commits(laptop, server, path, content, *, branch="main", name="acme/shop"):
    """The laptop's own repository does not hear of it."""
    clone = laptop.folder / "teammate"
    shutil.rmtree(clone, ignore_errors=True)
    laptop.git("clone", "--branch", branch, server.folder / f"{name}.git", clone)
    (clone / path).parent.mkdir(parents=True, exist_ok=True)
    (clone / path).write_text(content)
    for command in (["add", "."], ["commit", "-m", "Teammate"], ["push"]):
        laptop.git(*command, cwd=clone)


def questions(laptop):
    return [each["reason"] for each in laptop.log() if each["kind"] == "approval"]


def test_a_push_that_changes_ci_waits_and_ordinary_ones_do_not(laptop, world, tmp_path):
    github = GitHub(world, tmp_path / "github")
    laptop.commit(WORKFLOW, "first")
    laptop.git("branch", "stranger")
    github.host(laptop)
    teammate_commits(laptop, github, WORKFLOW, "steals", branch="stranger")
    laptop.commit("unpushed", "x")
    laptop.start("box")

    laptop.inside(f"{COMMIT}; git push -q; {COMMIT}; git push -q")
    teammate_commits(laptop, github, WORKFLOW, "second")
    laptop.inside("git fetch -q; git rebase -q origin/main")
    teammate_commits(laptop, github, WORKFLOW, "third")
    laptop.inside("git push -qf; git fetch -q; git merge -q origin/main; git push -q")
    assert (questions(laptop), len(github.pushes)) == ([], 4)
    fetches = [each for each in laptop.log() if "the gateway's own fetch" in each["reason"]]
    arrived = [each for each in world.seen("github.com") if "sandcastle" in each.headers["user-agent"]]
    assert [each["method"] for each in fetches] == [each.method for each in arrived] != []
    assert {(each["path"], *each["secrets"]) for each in fetches} == {
        ("/acme/shop.git/info/refs", "GH_TOKEN"),
        ("/acme/shop.git/git-upload-pack", "GH_TOKEN"),
    }

    before = github.refs()
    own = "echo x > .github/workflows/x.yml; head -c 3M /dev/urandom > big; git add .; git commit -qm CI"
    question, said = answered(laptop, f"{own}; git push", "deny")
    reason = "the push changes CI definitions (.github/workflows/x.yml), which needs approval"
    assert reason in question
    assert f"[remote rejected] sc/box -> sc/box (sandcastle: {reason}, and the user said no)" in said
    question, _ = answered(laptop, "git push -f origin origin/stranger:refs/heads/sc/box", "deny")
    assert f"CI definitions ({WORKFLOW})" in question
    assert (github.refs(), len(github.pushes)) == (before, 4)

    answered(laptop, "git push", "approve")
    assert github.git("acme/shop", "show", "sc/box:.github/workflows/x.yml") == "x"
    laptop.inside("git push -qf origin HEAD~:sc/box")
    laptop.sc("stop")
    laptop.start("box")
    head = laptop.inside(f"{COMMIT}; git push -q; git rev-parse HEAD").strip()
    assert github.refs()["refs/heads/sc/box"] == head
    assert len(questions(laptop)) == 3
    assert "the user said no" in json.dumps(json.loads(laptop.sc("report", "--json").stdout))


def test_another_host_with_sha256_no_filters_a_start_branch_and_an_upstream(laptop, world, tmp_path):
    shutil.rmtree(laptop.repo / ".git")
    laptop.git("init", "--initial-branch=main", "--object-format=sha256")
    laptop.commit(".gitlab-ci.yml", "first")
    laptop.git("branch", "develop")
    server = GitServer(world, tmp_path / "server", "git.other.test")
    server.host(laptop)
    server.git("acme/shop", "config", "uploadpack.allowFilter", "false")
    server.git("acme/shop", "config", "uploadpack.allowAnySHA1InWant", "false")
    laptop.git("remote", "add", "upstream", server.create("parent/shop", laptop.repo))
    laptop.git("switch", "develop")
    laptop.write(".sc/allowlist.txt", "git.other.test\n")
    laptop.start("box")

    teammate_commits(laptop, server, ".gitlab-ci.yml", "second", branch="develop")
    teammate_commits(laptop, server, "Jenkinsfile", "first", name="parent/shop")
    laptop.inside(f"{COMMIT}; git fetch -q --all; git rebase -q origin/develop; git merge -q upstream/main")
    teammate_commits(laptop, server, ".gitlab-ci.yml", "third", branch="develop")
    laptop.inside("git push -q")
    assert (questions(laptop), len(server.pushes)) == ([], 1)

    before = server.refs()
    by_hand = """
        echo mine > .gitlab-ci.yml; git commit -qam CI
        line="$(git rev-parse HEAD~ HEAD | xargs) refs/heads/sc/box"
        { printf '%04x%s\\0report-status object-format=sha2560000' $((${#line} + 39)) "$line"; PACK; } |
            gzip | curl -sS --data-binary @- -u "x:$GIT_TOKEN" -H 'content-encoding: gzip' \
            -H 'content-type: application/x-git-receive-pack-request' \
            https://git.other.test/acme/shop.git/git-receive-pack
        git reset -q --hard HEAD~
    """
    whole = by_hand.replace("PACK", "printf 'HEAD\\n^HEAD~\\n' | git pack-objects -q --revs --stdout")
    assert "changes CI definitions (.gitlab-ci.yml)" in answered(laptop, whole, "deny")[1]
    withheld = by_hand.replace("mine", "unseen").replace("PACK", "git pack-objects -q --stdout </dev/null")
    assert "could not be checked for changes to CI" in answered(laptop, withheld, "deny")[1]
    assert (server.refs(), len(server.pushes)) == (before, 1)
    assert "ok refs/heads/sc/box" in answered(laptop, whole, "approve")[1]
