import gzip
import hashlib
import os
import subprocess

import pytest

from sandcastle.base.errors import SandcastleError
from sandcastle.base.reporter import Reporter
from sandcastle.git import carried_secrets
from sandcastle.git.start_ref import CloneOptions, starting_point
from sandcastle.secrets import store
from sandcastle.state.repository import Repository

VALUE = "canary-stored"


class User(Reporter):
    """Has given `-y`."""

    def __init__(self, *, agrees=False):
        self.agrees, self.notes, self.questions = agrees, [], []

    def note(self, text):
        self.notes.append(text)

    def confirm(self, question):
        return True

    def confirm_in_person(self, question):
        self.questions.append(question)
        return self.agrees


def set_secret(name, repository=None, **source):
    store.save(store.Binding(name=name, repository=repository, domains=["api.shop.test"], **source))


@pytest.fixture
def laptop(offline_laptop, monkeypatch):
    monkeypatch.setenv("HOME", str(offline_laptop.home))
    monkeypatch.setenv("XDG_STATE_HOME", str(offline_laptop.home / "state"))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(offline_laptop.home / "config"))
    set_secret("STORED", value=VALUE)
    return offline_laptop


def start(laptop, user=None, **options):
    return starting_point(
        Repository.required_at(laptop.repo), "box", CloneOptions(**options), user or User()
    ).origin


def all_that_is_sent(checkout):
    git = ["git", "-C", checkout.source]
    listed = subprocess.check_output(
        [*git, "rev-list", "--objects", "--no-object-names", checkout.uncommitted]
    )
    return subprocess.check_output([*git, "cat-file", "--batch"], input=listed)


def test_dirty_replaces_every_kind_of_secret_and_names_it(laptop, monkeypatch):
    monkeypatch.setenv("SOURCE", "canary-variable")
    set_secret("FETCHED", command="echo canary-fetched")
    set_secret("VARIABLE", variable="SOURCE")
    set_secret("notes/TOKEN", value="canary-server")
    set_secret("HIDDEN", value="canary-global")
    set_secret("HIDDEN", laptop.repo / ".git", value="canary-own-one")
    laptop.git("init", "inner")
    laptop.git("remote", "add", "origin", f"https://git.shop.test/{VALUE}/shop")
    for name in (".env", "same", "inner/key"):
        laptop.write(name, f"KEY={VALUE}\r\n")
    laptop.git("add", "same")
    laptop.write("README.md", b"\0\xffcanary-fetched")
    laptop.write("more", "canary-variable canary-server canary-global canary-own-one")
    laptop.write("large", "x" * (3 * 2**20 - 5) + VALUE)
    (laptop.repo / "link").symlink_to(VALUE)
    (laptop.repo / ".env").chmod(0o755)
    user = User()

    origin = start(laptop, user, dirty=True)

    top, inner = origin.checkouts
    assert (
        b"canary" not in all_that_is_sent(top) + all_that_is_sent(inner) + origin.model_dump_json().encode()
    )
    assert laptop.git("show", f"{top.uncommitted}:.env") == f"KEY={origin.placeholders['STORED']}"
    assert laptop.git("ls-tree", top.uncommitted, ".env").startswith("100755")
    assert VALUE in (laptop.repo / ".env").read_text()
    [replaced] = user.notes
    for part in (
        ".env (STORED)",
        "README.md (FETCHED)",
        "more (HIDDEN, VARIABLE, global/HIDDEN, notes/TOKEN)",
    ):
        assert part in replaced
    assert "canary" not in replaced
    assert not user.questions


def committed(laptop):
    laptop.commit(".env", VALUE)


def in_history(laptop):
    committed(laptop)
    laptop.commit(".env", "")


def in_pushed_history(laptop):
    in_history(laptop)
    laptop.git("update-ref", "refs/remotes/origin/main", "HEAD")


def on_the_default_branch(laptop):
    laptop.git("remote", "add", "origin", "https://git.shop.test/shop")
    in_pushed_history(laptop)
    laptop.git("reset", "--hard", "HEAD~2")


def in_a_submodule(laptop):
    laptop.git("init", "lib")
    laptop.write("lib/key", VALUE)
    laptop.git("add", ".", cwd=laptop.repo / "lib")
    laptop.git("commit", "-m", "Key", cwd=laptop.repo / "lib")
    laptop.git("submodule", "add", "./lib", "lib")
    laptop.git("commit", "-m", "Library")


def in_lfs(laptop):
    digest = hashlib.sha256(VALUE.encode()).hexdigest()
    laptop.write(f".git/lfs/objects/{digest[:2]}/{digest[2:4]}/{digest}", VALUE)
    laptop.commit("model", f"version https://git-lfs.github.com/spec/v1\noid sha256:{digest}\nsize 13\n")


def in_a_binary_whose_length_would_change(laptop):
    set_secret("STORED", value="eyJcanary.eyJb.c")
    laptop.write("app.db", b"\0eyJcanary.eyJb.c\0")


@pytest.mark.parametrize(
    ("arrange", "place"),
    [
        (committed, "the committed .env"),
        (in_history, "an earlier version of .env"),
        (in_pushed_history, "an earlier version of .env"),
        (on_the_default_branch, "an earlier version of .env"),
        (in_a_submodule, "the committed lib/key"),
        (in_lfs, "the committed model"),
        (in_a_binary_whose_length_would_change, "app.db"),
        (lambda laptop: laptop.git("commit", "--allow-empty", "-m", VALUE), "the message of commit"),
        (lambda laptop: laptop.git("tag", "v1", "-m", VALUE), "the message of tag"),
        (lambda laptop: laptop.commit(f"keys/{VALUE}", ""), "a committed file's name in keys/"),
        (lambda laptop: laptop.write(f"{VALUE}.txt", ""), "....txt"),
        (lambda laptop: laptop.write("env.gz", gzip.compress(VALUE.encode() * 9)), "env.gz"),
    ],
)
def test_a_value_that_cannot_be_replaced_needs_a_person_once(laptop, arrange, place):
    start(laptop)  # what it remembers of this search must hide nothing new
    arrange(laptop)
    for _ in range(2):
        with pytest.raises(SandcastleError, match="SC_EXPOSE_SECRETS=STORED") as refusal:
            start(laptop, dirty=True)
    assert f"replace it: {place}" in str(refusal.value)
    assert "canary" not in str(refusal.value)
    user = User(agrees=True)
    for _ in range(2):
        start(laptop, user, dirty=True)
    assert len(user.questions) == 1
    assert not [file for file in laptop.home.glob("state/**/*.json") if "canary" in file.read_text()]


def test_consent_is_for_one_value_in_one_file(laptop):
    committed(laptop)
    start(laptop, User(agrees=True))
    laptop.commit(".env", f"{VALUE}\nOTHER=canary-second")
    start(laptop)
    set_secret("SECOND", value="canary-second")
    with pytest.raises(SandcastleError, match=r"it: the committed \.env \(SECOND\)\. "):
        start(laptop)
    laptop.commit("copy", f"again {VALUE}")
    with pytest.raises(SandcastleError, match=r"the committed copy \(STORED\)"):
        start(laptop)


def test_a_script_names_the_secret_and_that_is_not_remembered(laptop, monkeypatch):
    set_secret("OTHER", value="canary-other")
    committed(laptop)
    monkeypatch.setenv("SC_EXPOSE_SECRETS", "STORED,UNKNOWN")
    assert start(laptop).checkouts[0].commit == laptop.git("rev-parse", "HEAD")
    monkeypatch.setenv("SC_EXPOSE_SECRETS", "OTHER")
    with pytest.raises(SandcastleError, match="STORED"):
        start(laptop)


def test_a_later_start_searches_only_what_is_new(laptop, monkeypatch):
    start(laptop)
    laptop.commit("new", "text")
    searched = []
    monkeypatch.setattr(
        carried_secrets, "search_objects", lambda _, objects, __: searched.extend(objects) or []
    )
    start(laptop)
    assert sorted(searched) == sorted(laptop.git("rev-parse", "HEAD", "HEAD^{tree}", "HEAD:new").split())


@pytest.mark.parametrize("limit", ["PUSHED_COMMITS", "PUSHED_BYTES"])
def test_a_long_history_is_searched_whole_unless_a_person_skips_what_is_pushed(laptop, monkeypatch, limit):
    monkeypatch.setattr(carried_secrets, limit, 1)
    in_pushed_history(laptop)
    with pytest.raises(SandcastleError, match="an earlier version"):
        start(laptop)
    start(laptop, user := User(agrees=True))
    [question] = user.questions
    assert "older pushed commits unsearched" in question
    set_secret("SECOND", value="canary-second")
    start(laptop)
    laptop.commit("unpushed", "canary-second")
    laptop.commit("unpushed", "")
    with pytest.raises(SandcastleError, match="an earlier version of unpushed"):
        start(laptop)


def test_a_secret_that_cannot_be_read_needs_a_person_until_it_can(laptop, monkeypatch):
    set_secret("LOCKED", variable="SOURCE")
    with pytest.raises(SandcastleError, match="SC_EXPOSE_SECRETS=LOCKED"):
        start(laptop)
    start(laptop, User(agrees=True))
    start(laptop)
    monkeypatch.setenv("SOURCE", "canary-variable")
    start(laptop)
    monkeypatch.delenv("SOURCE")
    with pytest.raises(SandcastleError, match="LOCKED has no value"):
        start(laptop)


def test_dirty_never_carries_the_plain_text_of_a_filtered_file(laptop):
    laptop.commit(".gitattributes", "vault/** filter=cipher\nlocked/** filter=absent\n")
    for name in ("vault/new", "vault/staged", "locked/new", "locked/staged"):
        laptop.write(name, "plain")
        os.utime(laptop.repo / name, (1, 1))  # or git would read a file this new again by itself
    laptop.git("add", "locked/staged", "vault/staged")
    laptop.git("config", "filter.cipher.clean", "tr a-z n-za-m")

    [checkout] = start(laptop, user := User(), dirty=True).checkouts

    assert b"plain" not in all_that_is_sent(checkout)
    assert laptop.git("show", f"{checkout.uncommitted}:vault/new") == "cynva"
    assert laptop.git("show", f"{checkout.uncommitted}:vault/staged") == "cynva"
    assert "locked/staged (absent), locked/new (absent)" in user.notes[0]
    laptop.git("config", "filter.cipher.clean", "false")
    with pytest.raises(SandcastleError, match="filter 'cipher' failed"):
        start(laptop, dirty=True)
