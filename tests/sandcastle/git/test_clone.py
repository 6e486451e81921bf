import json
import os

import pytest

from tests.lab.git_server import TOKEN, GitServer
from tests.lab.ssh_host import give_access

ODD_NAME = "dossier été/a 日本.txt"


def state_of(laptop):
    status = laptop.git("--no-optional-locks", "status", "--porcelain", "--branch")
    return status, (laptop.repo / ".git/index").read_bytes(), laptop.git("for-each-ref")


def test_it_starts_at_head_with_no_credentials_and_says_what_stayed_behind(laptop, github):
    laptop.git("tag", "-a", "v1", "-m", "One")
    github.host(laptop)
    laptop.git("remote", "set-url", "origin", "https://me:canary-url@github.com/acme/shop.git")
    laptop.git("config", "http.extraHeader", "X-Key: canary-header")
    laptop.git("switch", "--detach")
    head = laptop.commit(ODD_NAME, "unpushed\n")
    laptop.write("README.md", "edited")
    before = state_of(laptop)

    assert "stayed behind: README.md. --dirty carries them" in laptop.start("box").stderr

    said = laptop.inside(f"""
        git rev-parse HEAD; git branch --show-current; git status --porcelain; cat README.md '{ODD_NAME}'
        git var GIT_AUTHOR_IDENT | cut -d' ' -f1-3; git remote get-url origin
        git describe --abbrev=0; git rev-list --count origin/HEAD..; git rev-list --count main..
        grep -rs -e canary -e {TOKEN} /workspace ~ /run/sandcastle || true
    """)
    assert said.splitlines() == [
        *(head, "sc/box", "A shop.", "unpushed", "Test User <user@lab.test>"),
        *("https://github.com/acme/shop.git", "v1", "1", "1"),
    ]
    assert state_of(laptop) == before


def test_dirty_carries_every_kind_of_change_but_no_ignored_file(laptop, library):
    for name in ("gone", "becomes-folder", "script"):
        laptop.commit(name, name)
    laptop.commit(".gitignore", ".env\n")
    for name in ("gone", "becomes-folder"):
        (laptop.repo / name).unlink()
    for name in (".env", "staged", ODD_NAME, "becomes-folder/inner", "README.md"):
        laptop.write(name, "new\n")
    laptop.git("add", "staged")
    (laptop.repo / "script").chmod(0o755)
    (laptop.repo / "link").symlink_to("/etc/hostname")
    library("inner").rename(laptop.repo / "inner")
    laptop.write("inner/lib.txt", "edited\n")
    before = state_of(laptop)

    laptop.start("box", "--dirty")

    said = laptop.inside(
        "git -c core.quotePath=false status --porcelain -uall; readlink link; cat inner/lib.txt; ls -A"
    )
    assert said.splitlines()[:11] == [
        *(" M README.md", " D becomes-folder", " D gone", " M script", "?? becomes-folder/inner"),
        *(f'?? "{ODD_NAME}"', "?? inner/", "?? link", "?? staged", "/etc/hostname", "edited"),
    ]
    assert ".env" not in said
    assert state_of(laptop) == before


@pytest.mark.parametrize(
    "options", [["--depth=1"], ["--filter=blob:none", "--sparse"]], ids=["shallow", "partial"]
)
def test_an_incomplete_clone_goes_in_and_its_work_comes_back(laptop, github, options):
    laptop.commit("deep/file", "one\n")
    laptop.commit("deep/other", "two\n")
    github.host(laptop)
    laptop.git("clone", *options, "https://github.com/acme/shop", laptop.folder / "my clone é")
    laptop.repo = laptop.folder / "my clone é"
    laptop.sc("secret", "set", "GH_TOKEN", stdin=TOKEN)
    laptop.start("box")
    head = laptop.inside(
        "cat deep/* > deep/both; git add .; git commit -qm Both; git push -q; git rev-parse HEAD"
    )
    laptop.sc("rm")
    assert laptop.git("rev-parse", "sc/box") == head.strip() == github.refs()["refs/heads/sc/box"]
    assert laptop.git("show", "sc/box:deep/both") == "one\ntwo"
    laptop.git("fsck")


def test_a_linked_working_tree_of_a_sha256_repository(laptop):
    laptop.repo = laptop.folder / "new"
    laptop.git("init", "--object-format=sha256", laptop.repo, cwd=laptop.folder)
    assert "has no commits yet" in laptop.refused("start", "-d")
    laptop.commit("file", "one\n")
    laptop.git("worktree", "add", "../linked")
    main, laptop.repo = laptop.repo, laptop.folder / "linked"
    laptop.start("box")
    laptop.inside("echo two >> file")
    laptop.repo = main
    laptop.git("worktree", "remove", "../linked")
    laptop.sc("rm")
    assert (
        laptop.git("show", laptop.git("for-each-ref", "--format=%(refname):file", "refs/sandcastle"))
        == "one\ntwo"
    )


def test_submodules_come_from_the_laptop_or_the_remote_and_a_broken_one_only_warns(laptop, github, library):
    addresses = {
        "here": "git@github.com:acme/here.git",
        "far": "../far.git",
        "broken": "git@github.com:acme/no",
    }
    for name, address in addresses.items():
        github.create(f"acme/{name}", library(name))
        laptop.git(
            "-c", "protocol.file.allow=always", "submodule", "add", laptop.folder / name, f"lib/{name}"
        )
        laptop.git("config", "-f", ".gitmodules", f"submodule.lib/{name}.url", address)
    laptop.git("commit", "--allow-empty", "-m", "Unpushed", cwd=laptop.repo / "lib/here")
    laptop.git("commit", "-am", "Submodules")
    laptop.git("submodule", "deinit", "lib/far", "lib/broken")
    github.host(laptop)

    assert "The submodule lib/broken is empty" in laptop.start("box").stderr

    said = laptop.inside("""
        cat lib/here/lib.txt lib/far/lib.txt; git status --porcelain; cd lib/here; git log -1 --format=%s
        git fetch -q; git push origin HEAD:refs/heads/sc/box 2>&1 | grep -o 'may push only'
        echo more >> lib.txt; git commit -qam Inside; echo draft > ../far/draft
    """)
    assert said.splitlines() == ["here", "far", "Unpushed", "may push only"]
    assert {"+++ b/lib/far/draft", "+more"} <= set(laptop.sc("diff").stdout.splitlines())
    laptop.sc("rm")
    assert "Inside" in laptop.git(
        "log", "--glob=refs/sandcastle", "--format=%s", cwd=laptop.repo / "lib/here"
    )
    draft = laptop.git(
        "for-each-ref", "--format=%(refname):draft", "refs/sandcastle/*/within/lib-far/uncommitted"
    )
    assert laptop.git("show", draft) == "draft"


def test_large_files_travel_both_ways_and_stubs_are_named(laptop, github):
    github.host(laptop)
    laptop.git("lfs", "install")
    laptop.commit(".gitattributes", "*.bin filter=lfs -text\n")
    laptop.commit("remote.bin", "remote\n")
    laptop.git("push", "origin", "main")
    laptop.git("lfs", "prune", "--force")
    laptop.commit("lost.bin", f"version https://git-lfs.github.com/spec/v1\noid sha256:{'1' * 64}\nsize 5\n")
    laptop.commit("local.bin", "local\n")

    assert "These LFS files are only pointers: lost.bin." in laptop.start("box").stderr

    said = laptop.inside("cat local.bin remote.bin; echo new > new.bin; git add new.bin; git commit -qm New")
    assert said == "local\nremote\n"
    laptop.sc("pull")
    assert laptop.git("cat-file", "--filters", "sc/box:new.bin") == "new"


def test_a_branch_on_the_remote_is_continued_only_when_asked_for(laptop, github):
    github.host(laptop)
    theirs = github.git(
        "acme/shop",
        "-c",
        "user.name=A",
        "-c",
        "user.email=a@lab.test",
        "commit-tree",
        "-p",
        "main",
        "-m",
        "Theirs",
        "main^{tree}",
    )
    github.git("acme/shop", "branch", "sc/box", theirs)
    github.open_pull_request("acme/shop", "sc/box")

    assert "sc/box already exists, so this sandbox gets sc/box-2" in laptop.start("box").stderr
    laptop.start("review", "--branch", "https://github.com/acme/shop/pull/1")

    script = (
        "git commit -q --allow-empty -m More; git push -q; gh pr edit -t Mine >&2; git rev-parse HEAD~ HEAD"
    )
    parent, head = laptop.inside(script, sandbox="review").split()
    assert (parent, head) == (theirs, github.refs()["refs/heads/sc/box"])
    assert github.pull_requests[0]["title"] == "Mine"
    assert "only its own branch, sc/box-2" in laptop.inside(
        "! git push -f origin HEAD:sc/box 2>&1", sandbox="box"
    )
    assert "review is on sc/box" in laptop.refused("start", "-d", "--branch", "sc/box")


def test_another_git_host_is_gated_and_a_token_set_later_works_at_once(laptop, world):
    server = GitServer(world, laptop.folder / "server", "git.corp.test")
    server.create("acme/shop", laptop.repo)
    laptop.git("remote", "add", "origin", "ssh://git@git.corp.test:2222/acme/shop.git")
    laptop.write(".sc/allowlist.txt", "tcp git.corp.test:2222\n")
    assert "would hide git.corp.test from the push gate" in laptop.refused("start", "-d", "-y")
    laptop.write(".sc/allowlist.txt", "git.corp.test\n")
    laptop.sc("policy", "apply")
    laptop.start("box")
    laptop.sc("secret", "set", "CORP_TOKEN", "--domain", "git.corp.test", stdin=TOKEN)
    said = laptop.inside("git commit -q --allow-empty -m One; git push -q; ! git push origin HEAD:main 2>&1")
    assert "may push only its own branch" in said
    assert server.pushes == [("acme/shop", "user")]


def test_a_fork_has_the_present_files_and_goes_its_own_way(laptop):
    for name in ("tools/deep/file", "stray/file"):
        laptop.commit(name, "tracked\n")
    laptop.start("first")
    laptop.git("init", "tools")  # the user's own, which no sandbox was given
    laptop.inside("""
        git commit -q --allow-empty -m Agreed; echo draft > draft; rm README.md; mkdir stray/.git
        cd tools; git init -q; git add .; git commit -qm Inner
    """)
    laptop.sc("fork", "second")
    said = laptop.inside(
        "git log -1 --format='%s %D'; git status --porcelain; echo other > draft", sandbox="second"
    )
    assert said.startswith("Agreed HEAD -> sc/second")
    assert said.splitlines()[1:] == [" D README.md", "?? draft"]
    assert laptop.inside("cat draft", sandbox="first") == "draft\n"
    laptop.inside("git -C tools commit -q --allow-empty -m Later", sandbox="second")
    laptop.sc("rm", "second")
    saved = laptop.git("log", "--glob=refs/sandcastle", "--format=%s").splitlines()
    assert [saved.count(subject) for subject in ("Agreed", "Inner", "Later")] == [1, 1, 1]
    assert laptop.git("for-each-ref", cwd=laptop.repo / "tools") == ""


def test_a_far_host_fetches_a_large_repository_and_is_sent_only_the_rest(laptop, github, ssh_host):
    laptop.commit("large", os.urandom(6_000_000))
    github.host(laptop)
    head = laptop.commit("unpushed", "small\n")
    served = github.bytes_served
    laptop.start("box", "--on", give_access(laptop, ssh_host))
    said = laptop.inside("git rev-parse HEAD; git fsck --no-dangling; du -sk .git/objects").split()
    laptop.sc("rm")
    assert github.bytes_served - served > 6_000_000
    assert said[0] == head
    assert int(said[1]) < 7000, "it holds the large file twice"
    assert json.loads(laptop.sc("ls", "--json").stdout) == []


def test_from_start_to_pull_request_with_the_git_and_gh_of_the_docker_image(docker_laptop, github):
    laptop = docker_laptop
    github.host(laptop)
    laptop.write("draft", "mine\n")
    laptop.start("box", "--dirty")
    laptop.inside("""
        git add draft; git commit -qm Draft; git push -q; gh pr create --fill
        gh pr edit --body More; gh pr comment --body Done; gh pr view; echo more >> draft
    """)
    assert github.writes == ["createPullRequest", "updatePullRequest", "addComment"]
    assert "+more" in laptop.sc("diff").stdout
    assert "/uncommitted  draft" in laptop.sc("rm").stderr
    assert laptop.git("rev-parse", "sc/box") == github.refs()["refs/heads/sc/box"]
