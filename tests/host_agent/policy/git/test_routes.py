import pytest

from host_agent.api.git import GitAccess, RemoteRepository
from host_agent.policy.decision import Request
from host_agent.policy.git.routes import judge_route


def access_at(domain):
    own, library = (RemoteRepository(domain=domain, path=path) for path in ("acme/shop", "acme/library"))
    return GitAccess(own=own, branch="sc/box", readable=[library])


def outcome(access, line, content_type=""):
    methods, address = line.split()
    method, *implied = methods.split(",")
    place, _, path = address.partition("/")
    domain, _, port = place.partition(":")
    request = Request(domain, int(port or 443), method, f"/{path}", frozenset(implied))
    ruling = judge_route(access, request, content_type)
    if not ruling or ruling.decision.verdict != "allow":
        return ruling and ruling.decision.verdict
    return "anonymous" if ruling.anonymous else ruling.pending or "token"


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("POST github.com/acme/shop.git/git-receive-pack", "push"),
        ("POST github.com/ACME/Shop/git-receive-pack", "push"),
        ("POST github.com/acme/shop/git-receive-pac%6b", "push"),
        ("POST github.com:8443/acme/shop/git-receive-pack", "deny"),
        ("POST github.com/acme/shop.wiki.git/git-receive-pack", "deny"),
        ("POST github.com/acme/library.git/git-receive-pack", "deny"),
        ("POST github.com/acme/shop/../other/git-receive-pack", "deny"),
        ("POST github.com/acme/shop/git-upload-pack/../git-receive-pack", "deny"),
        ("POST github.com/acme/shop/git-receive-pack/", "deny"),
        ("POST github.com/acme/shop/git-receive-pack;x", "deny"),
        ("POST github.com/acme/shop/GIT-RECEIVE-PACK", "deny"),
        ("GET,POST github.com/acme/shop/git-receive-pack", "deny"),
        ("POST gist.github.com/abc.git/git-receive-pack", "deny"),
        ("POST git.other.test/acme/shop.git/git%252dreceive-pack", "deny"),
        ("GET git.other.test/acme/shop.git/info/refs?service=git-receive-pack", "deny"),
        ("PUT git.other.test/shop.git/refs/heads/main", "deny"),
        ("GET git.other.test/acme/shop.git/info/refs?service=git-upload-pack", "token"),
        ("GET docs.test/git-receive-pack", None),
        ("POST docs.test/search", None),
        ("GET github.com/acme/shop/info/refs?service=git-receive-pack", "push_refs"),
        ("PUT api.github.com/repos/acme/shop/contents/.github/workflows/x.yml", "ask"),
        ("POST api.github.com/repos/acme/shop/git/trees", "ask"),
        ("POST api.github.com/repos/acme/shop/merges", "ask"),
        ("PATCH api.github.com/repos/acme/shop/git/refs/heads/sc/box", "ask"),
        ("POST github.com/acme/library.git/git-upload-pack", "token"),
        ("POST github.com/acme/shopping.git/git-upload-pack", "anonymous"),
        ("GET github.com/acme/shop/%2e%2e/secrets/info/refs", "anonymous"),
        ("GET github.com/acme/shop/archive/main.zip", "token"),
        ("GET github.com/acme/secrets/archive/main.zip", "anonymous"),
        ("GET raw.githubusercontent.com/acme/secrets/main/key", "anonymous"),
        ("POST github.com/acme/shop.git/info/lfs/objects/batch", "lfs"),
        ("POST github.com/acme/shop.git/info/lfs/locks/1/unlock", "ask"),
        ("POST github.com/session", "ask"),
        ("POST uploads.github.com/repos/acme/shop/releases/1/assets", "ask"),
        ("PUT github-cloud.s3.amazonaws.com/alambic/media/1", "deny"),
        ("GET api.github.com/user", "token"),
        ("GET api.github.com/user/repos", "anonymous"),
        ("GET api.github.com/repos/acme/library/contents/a%23b", "token"),
        ("GET api.github.com/repos/acme/shop/../secrets", "anonymous"),
        ("GET api.github.com/graphql?query=x", "anonymous"),
        ("GET api.github.com/search/code?q=key+repo:acme/shop", "token"),
        ("GET api.github.com/search/code?q=key", "anonymous"),
        ("GET api.github.com/search/code?q=repo:acme/shop&q=key", "anonymous"),
        ("POST api.github.com/graphql", "graphql"),
        ("POST api.github.com/graphql?query=mutation", "ask"),
        ("POST api.github.com/repos/acme/shop/pulls", "rest"),
        ("POST api.github.com/repos/acme/shop/pulls?head=main", "ask"),
        ("POST,PUT api.github.com/repos/acme/shop/pulls", "ask"),
        ("GET,DELETE api.github.com/repos/acme/shop", "ask"),
        ("PUT api.github.com/repos/acme/shop/pulls/1/merge", "ask"),
        ("PUT api.github.com/repos/acme/shop/contents/README.md", "ask"),
        ("POST api.github.com/repos/acme/shop/git/refs", "ask"),
        ("POST api.github.com/repos/acme/shop/actions/workflows/ci.yml/dispatches", "ask"),
        ("POST api.github.com/repos/acme/shop/keys", "ask"),
        ("POST api.github.com/gists", "ask"),
        ("POST api.github.com/repos/acme/secrets/issues/1/comments", "deny"),
        ("POST api.github.com/repos/acme/shop/../secrets/issues/1/comments", "deny"),
    ],
)
def test_a_repository_on_github(line, expected):
    assert outcome(access_at("github.com"), line) == expected


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("POST git.corp.test/acme/shop.git/git-receive-pack", "push"),
        ("POST git.corp.test/acme/Shop.git/git-receive-pack", "deny"),
        ("POST github.com/acme/shop.git/git-receive-pack", "deny"),
        ("GET git.corp.test/acme/secrets.git/info/refs", "anonymous"),
        ("GET git.corp.test/acme/shop/../secrets.git/info/refs", "anonymous"),
        ("POST git.corp.test/api/v4/projects/1/repository/commits", "ask"),
    ],
)
def test_a_repository_elsewhere(line, expected):
    assert outcome(access_at("git.corp.test"), line) == expected


def test_a_push_is_known_by_its_type_at_any_path():
    kind = "application/x-git-receive-pack-request"
    assert outcome(access_at("github.com"), "POST git.other.test/upload", kind) == "deny"


def test_with_no_remote_nothing_can_be_pushed():
    assert outcome(GitAccess(), "POST github.com/acme/shop/git-receive-pack") == "deny"


def test_another_hosts_api_cannot_commit_unasked_on_a_name_of_its_own():
    access = access_at("bitbucket.org")
    assert outcome(access, "POST api.bitbucket.org/2.0/repositories/acme/shop/src") == "ask"
    assert outcome(access, "GET api.bitbucket.org/2.0/repositories/acme/shop/src") is None
