"""Which files and commits count as a sandbox's own. In most tests a plain clone plays the sandbox."""

import json
import subprocess
from datetime import UTC, datetime

import pytest

from sandcastle.base.reporter import Reporter
from sandcastle.git import diffs, pull, sensitive
from sandcastle.state.base_branch import find_base
from sandcastle.state.records import Origin, Placement, Record
from tests.host_agent.gates.git.test_ci import WORKFLOW, teammate_commits
from tests.lab.sc_mcp import connected

_COMMIT = 'commit() { mkdir -p "$(dirname "$1")"; echo "${2:-$1}" >> "$1"; git add .; git commit -qm "$1"; }'


class Scene:
    def __init__(self, laptop):
        self.laptop = laptop
        self.shell("git clone --bare . ../remote; git remote add origin ../remote; git fetch", "shop")
        self.shell("git clone ../remote ../teammate", "shop")

    def shell(self, script, where="box"):
        return self.laptop.run("bash", "-ec", f"{_COMMIT}\n{script}", cwd=self.laptop.folder / where).stdout

    def start(self, revision="HEAD", *, branch="sc/box", released=False):
        repo, start = self.laptop.repo, self.laptop.git("rev-parse", revision)
        self.shell("git clone ../remote ../box", "shop")
        self.shell(f"git fetch ../shop {start}; git switch -C {branch} {start}")
        self.record = Record(
            **{"id": "1", "name": "box", "token": "", "created": datetime.now(UTC), "branch": branch},
            **{"repository": repo / ".git", "working_tree": repo, "base_commit": start},
            placement=Placement(on="local"),
            git=Origin(
                push_remote="origin", base=None if released else find_base(repo, "origin", start, revision)
            ),
        )

    def run(self, *argv):
        """As `Control.run`."""
        place = {"cwd": self.laptop.folder / "box", "env": self.laptop.env}
        return subprocess.run(argv, stdout=subprocess.PIPE, check=True, **place).stdout

    def pull(self):
        tip = self.shell("git rev-parse HEAD").strip()
        self.laptop.git("fetch", "../box", "HEAD")
        return tip

    def own(self):
        files = diffs.diff(self.record, self, Reporter()).files
        commits = pull.commits_since_start(self.record, self.pull(), self)
        return {file.path: file.added for file in files}, commits

    def pointed_out(self):
        return sensitive.changed_on_branch(self.record, self.pull())


@pytest.fixture
def scene(offline_laptop):
    return Scene(offline_laptop)


@pytest.mark.parametrize("released", [False, True])
@pytest.mark.parametrize("command", ["rebase", "merge"])
@pytest.mark.parametrize(
    ("before", "upstream"),
    [
        ("true", "main"),
        ("commit .sc/unpushed; commit Jenkinsfile", "main"),
        ("git switch -c feature; commit Jenkinsfile; git push origin feature", "feature"),
        ("git switch -c feature; commit Jenkinsfile; git push origin feature; commit unpushed", "main"),
    ],
)
def test_what_a_rebase_or_merge_brings_is_not_its_own(scene, before, upstream, command, released):
    scene.shell(before, "shop")
    scene.start(released=released)
    scene.shell(
        f"git pull; git switch {upstream}; commit {WORKFLOW}; commit .sc/theirs; git push", "teammate"
    )
    scene.shell(
        f"commit mine; git push origin HEAD; git fetch; git {command} origin/{upstream}; echo x > draft"
    )
    assert scene.own() == ({"mine": 1, "draft": 1}, "1 commit" if command == "rebase" else "2 commits")
    assert scene.pointed_out() == []
    assert "theirs" not in scene.laptop.git("log", "--all", "--format=%s")  # no ref of the user's moved

    scene.shell(f"commit {WORKFLOW}; git rm -q .sc/theirs; git commit -qm Remove")
    assert scene.own()[0] == {"mine": 1, "draft": 1, WORKFLOW: 1, ".sc/theirs": 0}
    assert scene.pointed_out() == [WORKFLOW, ".sc/theirs"]


def test_a_file_that_the_start_and_upstream_both_changed_is_not_its_own(scene):
    scene.shell(
        "seq 20 > list; commit list; git push origin main; sed -i 1d list; git commit -am Top", "shop"
    )
    scene.start()
    scene.shell("git pull; commit list; git push", "teammate")
    scene.shell("commit mine; git fetch; git merge --no-commit origin/main")
    assert scene.own() == ({"mine": 1}, "1 commit")


@pytest.mark.parametrize("how", ["--ff-only", "--no-ff", "--squash"])
def test_its_work_stays_its_own_once_merged_upstream(scene, how):
    scene.start()
    scene.shell("commit mine; git push origin HEAD")
    scene.shell(f"git fetch; git merge {how} origin/sc/box; commit theirs; git push", "teammate")
    scene.shell("git fetch")
    assert scene.own() == ({"mine": 1}, "1 commit")


def test_a_continued_branch_has_others_commits_beneath_its_own(scene):
    scene.shell("git switch -c feature; commit begun; git push origin feature", "shop")
    scene.start("feature", branch="feature")
    scene.shell("git pull; git switch feature; commit theirs; git push", "teammate")
    scene.shell("commit mine; git pull --rebase origin feature; git push origin HEAD; git fetch")
    assert scene.own() == ({"mine": 1}, "1 commit")
    scene.shell(f"commit {WORKFLOW}; git push origin HEAD")
    scene.laptop.git("fetch")
    assert scene.pointed_out() == [WORKFLOW]


def test_an_amended_start_is_measured_from_the_start(scene):
    scene.shell("commit unpushed", "shop")
    scene.start()
    scene.shell("echo x > mine; git add .; git commit --amend --no-edit")
    assert scene.own() == ({"mine": 1}, "1 commit")


def test_no_forged_ref_or_merge_hides_a_change_from_the_laptop(scene):
    scene.start()
    scene.shell("commit .sc/allowlist.txt narrower; git push", "teammate")
    scene.shell(f"""
        git fetch; git merge -s ours --no-ff origin/main; commit {WORKFLOW}; git push origin HEAD
        git update-ref refs/remotes/origin/main HEAD; git reflog expire --expire=all --all
    """)
    scene.laptop.git("fetch")
    assert scene.own()[0] == {}
    assert scene.pointed_out() == [WORKFLOW, ".sc/allowlist.txt"]

    # A fork of it starts at that commit, in a record that may lack the user's own start.
    scene.record.base_commit = scene.pull()
    assert scene.pointed_out() == [WORKFLOW, ".sc/allowlist.txt"]
    scene.record.git.base = None
    assert WORKFLOW in scene.pointed_out()


def test_a_strangers_pull_request_is_not_trusted_as_a_start(scene):
    main = scene.laptop.git("rev-parse", "HEAD")
    strangers = scene.shell("commit Jenkinsfile; git rev-parse HEAD", "shop").strip()
    scene.laptop.git("update-ref", "refs/remotes/origin/pr/1", strangers)
    trusted = find_base(scene.laptop.repo, "origin", strangers, "origin/pr/1").trusted_history("origin", {})
    assert (trusted.commits, trusted.branches) == ([main], [])


def test_every_command_shows_only_its_own_work_and_points_out_ci(laptop, github):
    laptop.commit("Jenkinsfile", "pipeline")
    github.host(laptop)
    laptop.write("dirty", "x\n")
    laptop.start("box", "--dirty")
    teammate_commits(laptop, github, WORKFLOW, "theirs")
    laptop.inside("git mv Jenkinsfile old; git commit -qm Mine; git fetch -q; git rebase -q origin/main")

    diff = laptop.sc("diff", "--json")
    assert [each["path"] for each in json.loads(diff.stdout)["files"]] == ["dirty", "old"]
    pulled, report = laptop.sc("pull").stderr, laptop.sc("report").stdout
    assert "has 1 commit from box" in pulled
    assert "1 file to review, 1 commit" in report
    assert "`Jenkinsfile`" in report.partition("To review")[2].partition("Commits")[0]
    assert "Teammate" not in report

    with connected(laptop) as call:
        tools = [call(tool, sandbox="box") for tool in ("diff", "pull")]
    assert tools[0]["file_count"] == 2

    laptop.sc("fork", "twin", "-s", "box", "-y")
    forked = laptop.sc("pull", "-s", "twin").stderr
    removed = laptop.sc("rm", "box", "-y").stderr
    assert "branch sc/box  1 commit" in removed
    for said in (diff.stderr, pulled, forked, removed, *(each["notes"] for each in tools)):
        assert "The sandbox changed CI definitions: Jenkinsfile. " in said
