"""Packs that real git wrote, and some that it never would."""

import contextlib
import hashlib
import subprocess
import tracemalloc
import zlib

import pytest
from hypothesis import given, strategies

from host_agent.api.git import TrustedHistory
from host_agent.policy.git.ci_changes import Comparison, DefinitionFinder
from host_agent.policy.git.ci_files import defines_ci
from host_agent.policy.git.objects import COMMIT, TREE, Objects, UnreadableError

WORKFLOW = ".github/workflows/test.yml"
CI = f"""
    {WORKFLOW} .github/actions/setup/index.js .GitHub/Workflows/x.yml .github .github/workflows
    .gitlab-ci.yml .gitlab/ci/deploy.yml web/build.gitlab-ci.yml bitbucket-pipelines.yml
    .gitea/workflows/a.yaml .forgejo/workflows/a.yaml .circleci/config.yml .buildkite/hooks/pre-command
    Jenkinsfile api/Jenkinsfile.release azure-pipelines.yml tools/setup/action.yml .travis.yml .drone.star
"""
NOT_CI = """
    README.md .github/ISSUE_TEMPLATE/bug.yml .github/workflows.md .gitlab/issue_templates/bug.md .gitignore
    docs/.github/workflows/a.yml vendor/lib/.travis.yml src/JenkinsfileParser.java src/action.py
"""


def test_which_files_define_ci():
    assert [path for path in (CI + NOT_CI).split() if defines_ci(path)] == CI.split()


def read(pack, objects):
    for _ in objects.read_pack([pack[at : at + 999] for at in range(0, len(pack), 999)]):
        pass
    return objects


class Repository:
    """Plays both sides: `main` and the branch `pushed` are the remote's."""

    def __init__(self, folder, object_format):
        self.folder, self.fetches, self.finder = folder, 0, DefinitionFinder()
        self.git("init", "--initial-branch=main", f"--object-format={object_format}")
        self.unsafe = self.commit({WORKFLOW: "unsafe", **{f"src/{n}": str(n) for n in range(40)}})
        self.start = self.commit({WORKFLOW: "safe"})
        self.git("switch", "-c", "sc/box")

    def run(self, *arguments, stdin=b""):
        command = ["git", "-C", self.folder, "-c", "user.name=A", "-c", "user.email=a@lab.test", *arguments]
        env = {"PATH": "/usr/bin:/bin"}
        return subprocess.run(command, input=stdin, env=env, check=True, capture_output=True).stdout

    def git(self, *arguments):
        return self.run(*arguments).decode().strip()

    def commit(self, files, on=None):
        if on:
            self.git("switch", on)
        for path, content in files.items():
            (self.folder / path).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / path).write_text(content)
        self.git("add", ".")
        self.git("commit", "--allow-empty", "-m", "Change")
        made = self.git("rev-parse", "HEAD")
        if on:
            self.git("switch", "-")
        return made

    def pack(self, revisions, *options):
        return self.run("pack-objects", "--revs", "--stdout", *options, stdin="\n".join(revisions).encode())

    def branches(self, names):
        self.fetches += 1
        pushed = self.git("for-each-ref", "--format=%(objectname)", "refs/heads/pushed")
        return {"HEAD": self.git("rev-parse", "main")} | ({"sc/box": pushed} if pushed else {})

    def fetch_trees(self, commit, objects):
        self.fetches += 1
        read(self.pack([f"--shallow {commit}", commit], "--filter=blob:none"), objects)

    def fetch_history(self, tip, excluded, objects):
        read(self.pack([tip, *(f"^{each}" for each in excluded)], "--filter=tree:0"), objects)

    def changes(self, revision="HEAD", *options, remote_has=("main",)):
        commit = self.git("rev-parse", revision)
        objects = read(
            self.pack([commit, *(f"^{each}" for each in remote_has)], *options), Objects(len(commit))
        )
        trusted = TrustedHistory(commits=[self.start])
        return Comparison(self.finder, objects, [self], "sc/box", trusted).changes(commit, [])


@pytest.fixture(params=["sha1", "sha256"])
def repository(request, tmp_path):
    return Repository(tmp_path, request.param)


@pytest.mark.parametrize("options", [(), ("--delta-base-offset",)])
def test_ordinary_work_passes_with_either_kind_of_delta_and_later_pushes_need_no_fetch(repository, options):
    for number in range(5):
        repository.commit({f"src/{number}": "changed"})
    assert repository.changes("HEAD~4", *options) == []
    repository.fetches = 0
    assert repository.changes("HEAD", *options) == []
    assert repository.fetches == 0
    repository.git("mv", "src", "lib")
    repository.commit({})
    assert repository.changes("HEAD", *options) == []


def test_adding_editing_removing_and_replacing_with_a_link_are_all_changes(repository):
    repository.commit({WORKFLOW: "edited", "src/deep/Jenkinsfile": "new"})
    assert repository.changes() == [WORKFLOW, "src/deep/Jenkinsfile"]
    repository.git("reset", "--hard", "main")
    repository.git("mv", ".github", "elsewhere")
    repository.commit({})
    assert repository.changes() == [WORKFLOW]
    (repository.folder / ".github").symlink_to("elsewhere")
    repository.commit({})
    assert repository.changes() == [".github", WORKFLOW]


@pytest.mark.parametrize("command", ["rebase", "merge"])
def test_a_teammates_ci_passes_even_after_the_default_branch_has_moved_again(repository, command):
    repository.commit({"feature": "x"})
    repository.commit({WORKFLOW: "second"}, on="main")
    repository.git(command, "main")
    assert repository.changes() == []
    repository.commit({WORKFLOW: "third"}, on="main")
    assert repository.changes() == []
    assert repository.changes(remote_has=()) == []


def test_what_is_on_its_branch_already_can_be_merged_with_a_teammates_ci(repository):
    repository.git("branch", "pushed", repository.commit({".github/workflows/own.yml": "approved"}))
    repository.commit({WORKFLOW: "second"}, on="main")
    repository.git("merge", "main")
    assert repository.changes(remote_has=("main", "pushed")) == []


def test_neither_an_empty_pack_nor_a_forged_parent_borrows_trust(repository):
    repository.git("branch", "stranger", "main")
    strangers = repository.commit({WORKFLOW: "steals"}, on="stranger")
    assert repository.changes(strangers, remote_has=[strangers]) == [WORKFLOW]
    assert repository.changes(repository.unsafe) == [WORKFLOW]
    for parents in (["-p", strangers], ["-p", "main", "-p", strangers], ["-p", repository.unsafe]):
        forged = repository.git("commit-tree", *parents, "-m", "Forged", f"{parents[-1]}^{{tree}}")
        assert repository.changes(forged, remote_has=["main", strangers]) == [WORKFLOW]

    # A pull request that added it and took it out again has been merged.
    repository.commit({WORKFLOW: "safe"}, on="stranger")
    repository.git("switch", "main")
    repository.git("merge", "--no-ff", "stranger")
    assert repository.changes(strangers) == [WORKFLOW]


def test_a_commit_that_cannot_be_read_is_never_passed(repository, monkeypatch):
    def unreachable(*_):
        raise UnreadableError("the git host could not be reached")

    repository.commit({"feature": "x"})
    monkeypatch.setattr(repository, "fetch_trees", unreachable)
    with pytest.raises(UnreadableError):
        repository.changes()


def entry(kind, content, size=None, base=b""):
    size = len(content) if size is None else size
    header, size = [kind << 4 | size & 15], size >> 4
    while size:
        header[-1] |= 0x80
        header.append(size & 0x7F)
        size >>= 7
    return bytes(header) + base + zlib.compress(content)


def pack_of(*entries):
    return b"PACK\0\0\0\2" + len(entries).to_bytes(4) + b"".join(entries)


def id_of(kind, content):
    return hashlib.sha1(b"%b %d\0%b" % (kind, len(content), content)).digest()


def definitions_under(*trees):
    """The last is the root."""
    commit = b"tree %b\n\nText" % id_of(b"tree", trees[-1]).hex().encode()
    objects = read(pack_of(entry(COMMIT, commit), *(entry(TREE, each) for each in trees)), Objects(40))
    return DefinitionFinder().find(id_of(b"commit", commit).hex(), objects)


@pytest.mark.parametrize(
    "names", [[b".github/workflows/x.yml"], [b"Jenkinsfile", b"Jenkinsfile"], [b".."], [b""], [b"x" * 2000]]
)
def test_a_tree_that_a_host_might_read_differently_is_unreadable(names):
    assert definitions_under(b"100644 Jenkinsfile\0" + bytes(20)) == {"Jenkinsfile": f"100644 {'0' * 40}"}
    with pytest.raises(UnreadableError):
        definitions_under(b"".join(b"100644 %b\0%b" % (name, bytes(20)) for name in names))


def test_a_few_trees_that_stand_for_billions_of_files_are_unreadable():
    trees = [b"100644 action.yml\0" + bytes(20)]
    for _ in range(12):
        trees.append(b"".join(b"40000 %d\0%b" % (n, id_of(b"tree", trees[-1])) for n in range(10)))
    with pytest.raises(UnreadableError, match="too many files"):
        definitions_under(*trees)


def test_bombs_are_refused_within_bounded_memory():
    base = bytes(4_000_000)
    sizes = b"\x80\x92\xf4\x01"  # 4,000,000
    copy_all = b"\xf0" + len(base).to_bytes(3, "little")

    def delta(content):
        return entry(7, content, base=id_of(b"tree", base))

    packs = [
        pack_of(entry(TREE, bytes(50_000_000), size=10)),
        pack_of(entry(TREE, b"", size=1 << 40)),
        pack_of(entry(TREE, base), delta(sizes + sizes + copy_all * 1000)),
        pack_of(entry(TREE, base), *[delta(sizes + sizes + copy_all)] * 1000),
    ]
    assert read(pack_of(entry(TREE, base), delta(sizes + sizes + copy_all)), Objects(40))
    tracemalloc.start()
    try:
        for pack in packs:
            with pytest.raises(UnreadableError):
                read(pack, Objects(40))
        assert tracemalloc.get_traced_memory()[1] < 40_000_000
    finally:
        tracemalloc.stop()


@given(strategies.integers(0, 80), strategies.binary(max_size=4), strategies.binary(max_size=12))
def test_damage_never_makes_an_id_stand_for_other_content(at, inserted, delta):
    tree = b"100644 a\0" + bytes(20)
    name = id_of(b"tree", tree)
    pack = pack_of(entry(TREE, tree), entry(7, b"\x1d" + delta, base=name))
    objects = Objects(40)
    with contextlib.suppress(UnreadableError):
        read(pack[:at] + inserted + pack[at + len(inserted) :], objects)
    assert name.hex() not in objects or list(objects.tree(name.hex())) == [("a", 0o100644, "0" * 40)]


def test_a_host_that_serves_no_history_still_has_the_changed_files_named(repository, monkeypatch):
    def refused(*_):
        raise UnreadableError("the pack ends early")

    repository.commit({WORKFLOW: "edited"})
    monkeypatch.setattr(repository, "fetch_history", refused)
    assert repository.changes() == [WORKFLOW]
