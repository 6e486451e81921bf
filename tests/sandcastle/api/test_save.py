"""Removal saves work wherever it is in the sandbox, and whatever state git is in there."""

import os

import pytest

from sandcastle.api import removal
from sandcastle.base.reporter import Reporter
from sandcastle.git import save
from sandcastle.state import records
from tests.sandcastle.api.test_removal import prefix_of, saved_files

COMMIT = 'commit() { echo "$1" > "$1"; git add -f "$1"; git commit -qm "$1"; }\n'
SCATTERED = """
    echo -e 'ignored/\\n*.db' > .gitignore; git add .; git commit -qm own
    git checkout -q --detach; commit detached; git checkout -q -
    git switch -qc gone; commit dropped; git switch -q -; git branch -qD gone
    commit amended; git commit -q --amend -m amended-again
    echo x > README.md; git stash -qm popped; git stash drop -q
    git clone -q /workspace ~/fix; (cd ~/fix; commit fix; echo edit > fix; echo loose > loose)
    git init -q ignored/lab; (cd ignored/lab; commit ignored)
    git init -q /var/tmp/tag; (cd /var/tmp/tag; git checkout -q -b b; commit tagged; git tag only
        git checkout -q --orphan other; git rm -qrf .; git branch -qD b; rm -r .git/logs)
    git init -q --bare /tmp/bare.git; git init -q /tmp/pusher
    (cd /tmp/pusher; commit bare; git push -q /tmp/bare.git HEAD:refs/heads/x); rm -rf /tmp/pusher
    git worktree add -q --detach ~/linked; (cd ~/linked; commit linked)
    git init -q /tmp/lib; (cd /tmp/lib; commit lib)
    git -c protocol.file.allow=always submodule -q add /tmp/lib lib; git commit -qm submodule
    (cd lib; commit in-submodule); git submodule -q deinit -f lib; rm -rf /tmp/lib
    echo notes > ~/notes.md; echo rows > results.db; echo tmp > /tmp/t; echo var > /var/tmp/v
    echo more >> ~/changed; ln -s /etc/passwd ~/link; mkfifo ~/pipe
"""
SUBJECTS = {"own", "detached", "dropped", "amended", "amended-again", "fix", "ignored", "tagged", "bare"}
SUBJECTS |= {"linked", "lib", "in-submodule", "On sc/box: popped"}


def subjects(laptop):
    return set(laptop.git("log", "--all", "--format=%s").splitlines())


@pytest.mark.parametrize("runtime", ["bubblewrap", pytest.param("docker", marks=pytest.mark.root)])
def test_every_commit_and_file_is_saved_and_what_set_up_made_is_not(laptop, request, runtime):
    if runtime == "docker":
        laptop.env["DOCKER_HOST"] = request.getfixturevalue("docker_engine")
    setup = "echo made | tee ~/made > ~/changed; git init -q ~/tool; cd ~/tool; commit by-set-up"
    laptop.write(".sc/setup.sh", COMMIT + setup)
    laptop.start("box")
    laptop.inside(COMMIT + SCATTERED)
    prefix = prefix_of(laptop)
    said = laptop.sc("rm", "-y").stderr
    assert subjects(laptop) >= SUBJECTS and "by-set-up" not in subjects(laptop)
    assert laptop.git("show", f"{prefix}/within/home-agent-fix/uncommitted:fix") == "edit"
    assert saved_files(laptop) == {
        "home/agent/notes.md": b"notes\n",
        "home/agent/changed": b"made\nmore\n",
        "home/agent/fix/loose": b"loose\n",
        "home/agent/link.symlink": b"/etc/passwd",
        "workspace/results.db": b"rows\n",
        "tmp/t": b"tmp\n",
        "var/tmp/v": b"var\n",
    }
    assert "7 files: results.db" in said and "Git could not" not in said and "no commits" not in said


def test_an_untouched_sandbox_leaves_nothing(laptop):
    laptop.start("box")
    refs = laptop.git("for-each-ref")
    assert "has no commits or files to save" in laptop.sc("rm").stderr
    assert laptop.git("for-each-ref") == refs
    assert not list(laptop.home.glob(".local/state/sandcastle/history/*/files"))


def test_what_is_written_during_set_up_by_somebody_else_is_saved(laptop):
    laptop.write(".sc/setup.sh", "echo ready; until [ -e ~/mine ]; do sleep 0.1; done")
    with laptop.spawn("start", "-d", "-y", "box") as sc:
        assert "ready\n" in sc.stderr
        laptop.inside("echo mine > ~/mine")
        assert sc.wait() == 0
    laptop.sc("rm")
    assert saved_files(laptop) == {"home/agent/mine": b"mine\n"}


DAMAGED = """
    commit own; echo edit > README.md
    make() { git init -q -b b "$1"; (cd "$1"; commit "$1"; echo "$1" > loose); }
    for name in index object head config ref hung pipe odd; do make $name; done
    echo rubbish > index/.git/index
    (cd object; git switch -qc bad; commit bad; blob=$(git rev-parse HEAD:bad); git switch -q b
        file=.git/objects/${blob:0:2}/${blob:2}; chmod u+w $file; echo rubbish > $file)
    echo rubbish > head/.git/HEAD; echo '[[' > config/.git/config; echo rubbish > ref/.git/refs/heads/b
    (cd hung; git config filter.slow.clean 'sleep 999'; echo '* filter=slow' > .gitattributes
        echo HUNG > hung)
    mkfifo pipe/.gitignore pipe/.git/packed-refs
    mkdir odd/.GIT broken broken/.git; echo odd > odd/.GIT/config
    echo broken | tee broken/.git/x > broken/file
    git init -q --object-format=sha256 ~/other; (cd ~/other; commit sha256)
    chmod 0 .git/objects/?? .git /workspace
"""


def test_no_piece_s_failure_costs_another(laptop, monkeypatch):
    laptop.start("box")
    laptop.inside(COMMIT + DAMAGED)
    prefix = prefix_of(laptop)
    monkeypatch.setattr(os, "environ", laptop.env)
    monkeypatch.setattr(save, "GIT_TIMEOUT", 8)
    notes = []
    monkeypatch.setattr(Reporter, "note", lambda _, text: notes.append(text))
    removal.remove(records.load_all()[0], Reporter(), force=False)
    names = {"index", "object", "head", "config", "ref", "hung", "pipe", "odd"}
    assert subjects(laptop) >= {"own", *names}
    assert laptop.git("show", f"{prefix}/uncommitted:README.md") == "edit"
    assert laptop.git("show", f"{prefix}/uncommitted:broken/file") == "broken"
    files = saved_files(laptop)
    for name in names:
        in_git = laptop.git("show", f"{prefix}/within/{name}/uncommitted:loose", check=False)
        assert name in (in_git, files.get(f"workspace/{name}/loose", b"").decode().strip())
    assert files["workspace/odd/_.GIT/config"] == b"odd\n" and files["workspace/hung/hung"] == b"HUNG\n"
    assert files["workspace/broken/_.git/x"] == b"broken\n"
    assert not {".git", "head"} & {part for path in files for part in path.lower().split("/")[2:]}
    assert any("Git could not save all of /workspace/index" in note for note in notes)
    [bundle] = laptop.home.glob(".local/state/sandcastle/history/*/work.bundle")
    laptop.git("clone", "-q", bundle, laptop.home / "other")
    assert laptop.git("log", "--format=%s", cwd=laptop.home / "other") == "sha256"
    laptop.git("fsck", "--strict")
