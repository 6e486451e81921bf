import pytest

from sandcastle.base.errors import SandcastleError
from sandcastle.base.reporter import Reporter
from sandcastle.config.parsing import parse_toml
from sandcastle.config.project import GitConfig
from sandcastle.config.remote_urls import web_address
from sandcastle.git.start_ref import CloneOptions, starting_point
from sandcastle.state.repository import Repository

SHOP = "https://github.com/acme/shop"


@pytest.mark.parametrize(
    ("address", "expected"),
    [
        ("git@github.com:acme/shop.git", f"{SHOP}.git"),
        ("org-12@GitHub.com:/acme/shop", SHOP),
        ("ssh://git@ssh.github.com:443/acme/shop", SHOP),
        ("git://github.com/acme/shop/", SHOP),
        ("http://www.github.com/acme/shop", SHOP),
        ("https://me:p@ss@github.com/acme/shop?token=x#y", SHOP),
        ("https://git.corp.test:8443/My%20Team/_git/shop", "https://git.corp.test:8443/My%20Team/_git/shop"),
        ("https://me:12/ss@git.corp.test/shop", None),
        ("/srv/git/shop.git", None),
        ("../a:b", None),
        ("file:///srv/shop", None),
        ("ext::sh -c x", None),
    ],
)
def test_addresses(address, expected):
    assert web_address(address) == expected


@pytest.mark.parametrize(
    "entry", ["acme/shop", "github.com/acme/shop", "git@github.com:acme/shop.git", f" {SHOP}/"]
)
def test_the_config_takes_a_repository_as_people_write_it(entry):
    assert GitConfig(read=[entry]).read == [SHOP]


@pytest.mark.parametrize("entry", ["shop", "acme/*", f"{SHOP}/tree/main"])
def test_the_config_refuses_what_is_not_one_repository(entry):
    with pytest.raises(SandcastleError, match="name one repository"):
        parse_toml(GitConfig, f'read = ["{entry}"]', "config.toml")


@pytest.fixture
def clone(offline_laptop, monkeypatch):
    """Its remote is a folder, which has a `feature` branch that it has not fetched."""
    laptop = offline_laptop
    laptop.remote, laptop.repo = laptop.repo, laptop.folder / "clone"
    laptop.git("clone", laptop.remote, laptop.repo, cwd=laptop.folder)
    for command in (
        "switch -c feature",
        "commit --allow-empty -m Feature",
        "update-ref refs/pull/7/head HEAD",
        "switch main",
    ):
        laptop.git(*command.split(), cwd=laptop.remote)
    laptop.feature = laptop.git("rev-parse", "feature", cwd=laptop.remote)
    monkeypatch.setenv("HOME", str(laptop.home))
    monkeypatch.setenv("XDG_STATE_HOME", str(laptop.home / "state"))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(laptop.home / "config"))
    return laptop


def start(laptop, **options):
    return starting_point(Repository.required_at(laptop.repo), "box", CloneOptions(**options), Reporter())


@pytest.mark.parametrize("wanted", ["feature", "origin/feature", "7", "#7"])
def test_branch_continues_what_is_on_the_remote(clone, wanted):
    found = start(clone, branch=wanted)
    assert (found.branch, found.commit, found.origin.continues) == ("feature", clone.feature, True)


@pytest.mark.parametrize("wanted", ["feature", "origin/feature", "pull/7/head"])
def test_from_starts_there_on_its_own_branch(clone, wanted):
    found = start(clone, from_ref=wanted)
    assert (found.branch, found.commit, found.origin.continues) == ("sc/box", clone.feature, False)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"branch": "main"}, "never gets main"),
        ({"branch": "origin/main"}, "never gets main"),
        ({"branch": "a..b"}, "cannot be a branch's name"),
        ({"branch": "--force"}, "cannot be a branch's name"),
        ({"branch": "8"}, "no pull request or branch 8"),
        ({"branch": "https://github.com/other/x/pull/7"}, "is in other/x"),
        ({"branch": "feature", "from_ref": "main"}, "Leave out --from"),
        ({"from_ref": "nowhere"}, "no such branch, tag or commit"),
        ({"from_ref": "feature", "dirty": True}, "must start there"),
    ],
)
def test_options_that_cannot_be_met(clone, options, message):
    with pytest.raises(SandcastleError, match=message):
        start(clone, **options)


def test_a_branch_that_has_diverged_from_the_remotes_is_not_guessed_at(clone):
    clone.git("switch", "-c", "feature")
    clone.commit("mine", "x")
    with pytest.raises(SandcastleError, match="have diverged"):
        start(clone, branch="feature")


@pytest.mark.parametrize(
    ("taken", "expected"), [("sc/box", "sc/box-2"), ("sc/box/old", "sc/box-2"), ("sc", "sc-box")]
)
def test_a_name_that_is_taken_is_passed_over(clone, taken, expected):
    clone.git("branch", taken)
    assert start(clone).branch == expected


def test_aliases_are_expanded_and_a_forks_parent_is_readable(clone):
    (clone.home / ".ssh").mkdir()
    (clone.home / ".ssh/config").write_text("Host work\n  HostName github.com\n")
    clone.git("config", "core.sshCommand", "false")
    clone.git("config", "url.git@work:.insteadOf", "gh:")
    clone.git("remote", "set-url", "origin", "gh:acme/shop")
    for name in ("upstream", "teammate"):
        clone.git("remote", "add", name, f"gh:{name}/shop")
    access = start(clone).origin.access("sc/box", [])
    assert str(access.own) == "github.com/acme/shop"
    assert [each.path for each in access.readable] == ["acme/shop", "upstream/shop"]


def test_dirty_in_the_middle_of_a_conflict_leaves_it_as_it_is(clone):
    clone.git("switch", "-c", "other")
    clone.commit("README.md", "other\n")
    clone.git("switch", "main")
    clone.commit("README.md", "main\n")
    clone.git("merge", "other", check=False)
    assert "<<<<<<<" in clone.git(
        "show", f"{start(clone, dirty=True).origin.checkouts[0].uncommitted}:README.md"
    )
    assert clone.git("status", "--porcelain") == "UU README.md"


def test_dirty_leaves_out_an_ignored_file_that_was_tracked_until_now(clone):
    for name in (".env", "kept"):
        clone.commit(name, "old\n")
        clone.write(name, "new\n")
    clone.git("rm", "--cached", ".env", "kept")
    clone.write(".gitignore", ".env\n")
    carried = start(clone, dirty=True).origin.checkouts[0].uncommitted
    assert clone.git("ls-tree", "--name-only", carried).split() == [".gitignore", "README.md", "kept"]
    assert clone.git("show", f"{carried}:kept") == "new"
