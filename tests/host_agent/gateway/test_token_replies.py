"""Which parts of a reply are taken for issued tokens, and which are ordinary data."""

import json

import pytest
from mitmproxy import http

from host_agent.api.settings import Secret, Settings
from host_agent.gateway import limits
from host_agent.gateway.exchange import Exchange, RefusalError
from host_agent.gateway.issued_tokens import IssuedTokens, Issuer, digests_of
from host_agent.gateway.scrubber import Scrubber
from host_agent.gateway.token_replies import TokenHider
from host_agent.gateway.vault import Vault
from host_agent.policy.decision import Request

SECRET = Secret(name="KEY", value="the-secret-1234", domains=["a.test"])
ISSUER = Issuer(domain="a.test", path="/token", secrets=digests_of([SECRET]))
VALUE = "Real/Value+0123456789="
FIELD = {"access_token": VALUE}


@pytest.fixture
def issued(tmp_path):
    tokens = IssuedTokens(tmp_path / "tokens.json")
    tokens.follow({"KEY": SECRET})
    return tokens


def hider_for(issued, route, *, used=True, **headers):
    method, path = route.split()
    vault = Vault([SECRET], {"KEY": "placeholder"})
    request = http.Request.make(method, f"https://a.test{path}", headers=headers)
    exchange = Exchange(request, Request("a.test", 443, method, path), None, Settings(), vault)
    hider = TokenHider(exchange, vault, issued, lambda reason: None)
    hider.used = {"KEY"} if used else set()
    return hider


def through(hider, body, piece=10**6, **headers):
    body = body.encode() if isinstance(body, str) else json.dumps(body).encode()
    response = http.Response.make(200, b"", http.Headers(**{"content_type": "application/json"} | headers))
    feed = hider.body_filter(response) or bytes
    pieces = [body[start : start + piece] for start in range(0, len(body), piece)]
    result = b"".join(map(feed, [*pieces, b""]))
    assert len(result) == len(body)
    return result.decode()


@pytest.mark.parametrize("piece", [1, 10**6])
@pytest.mark.parametrize(
    ("route", "body"),
    [
        ("POST /anything", FIELD),
        ("GET /session", FIELD),
        ("POST /graphql", {"data": {"login": {"accessToken": VALUE}}}),
        ("GET /session", {"data": {"IdToken": VALUE, "expires_in": 60}}),
        ("GET /token?service=registry", {"token": VALUE}),
        ("GET /token", {"token": VALUE} | FIELD),
        ("POST /token", json.dumps(FIELD).replace("/", "\\/")),
        ("POST /token", json.dumps(FIELD).replace("+", "\\u002B")),
        ("POST /token", "scope=all&refresh_token=Real%2fValue%2b0123456789%3d"),
        ("GET /oauth/token.json", FIELD),
        ("POST /oauth/token", {"grants": [{"user": {"session": FIELD}}]}),
        ("POST /login", FIELD | {"profile": "x" * 100_000}),
    ],
    ids=lambda value: str(value)[:40],
)
def test_an_issued_token_is_hidden(issued, route, body, piece):
    assert "Real" not in through(hider_for(issued, route), body, piece)
    assert [token.value for token in issued.at("a.test")] == [VALUE]


@pytest.mark.parametrize(
    ("route", "body", "headers"),
    [
        ("GET /raw/fixtures/token.json", FIELD | {"token_type": "Bearer"}, {}),
        ("GET /raw/client", FIELD, {"content_type": "text/plain"}),
        ("GET /objects/7", FIELD, {"last_modified": "Mon, 01 Jan 2024 00:00:00 GMT"}),
        ("GET /package", {"name": "client", "version": "1.0.0"} | FIELD, {}),
        ("GET /package", {"config": FIELD}, {}),
        ("POST /search", {"rows": [FIELD]}, {}),
        ("POST /api/refresh", {"rows": ["x" * 100_000]}, {}),
        ("POST /search", {"source": json.dumps(FIELD)}, {}),
        ("POST /check", {"access_token": "required", "id_token": None, "refresh_token": "********"}, {}),
        ("POST /assets-upload-session", {"result": {"jwt": VALUE}}, {}),
        ("POST /objects/batch", {"objects": [{"actions": {"upload": {"header": {"token": VALUE}}}}]}, {}),
    ],
)
def test_ordinary_data_and_upload_tokens_pass_unchanged(issued, route, body, headers):
    assert json.loads(through(hider_for(issued, route), body, **headers)) == body
    assert not issued


def test_what_the_sandbox_sent_itself_comes_back_unchanged(issued):
    hider = hider_for(issued, "PUT /documents/1")
    hider.note_sent(json.dumps(FIELD).encode())
    assert json.loads(through(hider, FIELD)) == FIELD


def test_a_stream_of_json_lines_is_not_held_back(issued):
    feed = hider_for(issued, "GET /watch").body_filter(
        http.Response.make(200, b"", {"content-type": "application/json"})
    )
    for line in (b'{"token": 1}\n', b'{"token": 2}\n'):
        assert feed(line) == line


@pytest.mark.parametrize("start", [b"event: delta\ndata: ", b"data: ", b"[", b"Step 1: "])
def test_a_stream_that_is_no_object_or_form_is_not_held_back(issued, start):
    feed = hider_for(issued, "POST /responses").body_filter(http.Response.make(200))
    for piece in (start, b'{"text": "access_token=load()"}\n\n'):
        assert feed(piece) == piece


@pytest.mark.parametrize(
    "route",
    [
        "POST /oauth/token",
        "POST /oauth/token.xml",
        "POST /oauth//%74oken;x",
        "POST /realms/shop/protocol/openid-connect/token",
        "GET /login/oauth/access_token",
    ],
)
@pytest.mark.parametrize(
    "body",
    [
        f"<OAuth><access_token>{VALUE}</access_token></OAuth>",
        json.dumps({"scope": "x" * limits.TOKEN_MESSAGE_BYTES} | FIELD),
        json.dumps(FIELD).replace("R", "\\u0052"),
        f"access_token: {VALUE}",
        json.dumps(FIELD).encode("utf-16-le").decode(),
        f"callback({json.dumps(FIELD)})",
    ],
    ids=["xml", "padded", "escaped", "yaml", "utf-16", "jsonp"],
)
def test_a_token_reply_that_cannot_be_masked_is_refused(issued, route, body):
    with pytest.raises(RefusalError):
        through(hider_for(issued, route), body)


@pytest.mark.parametrize(("query", "is_hidden"), [("token_type=Bearer&", True), ("file=7&", False)])
def test_a_login_in_a_redirects_query_is_hidden_and_a_download_link_is_not(issued, query, is_hidden):
    location = f"https://b.test/back?{query}access_token=Real0123456789"
    response = http.Response.make(302, b"", {"location": location})
    hider_for(issued, "GET /authorize").hide_in_head(response)
    assert ("Real" not in response.headers["location"]) == is_hidden


def test_a_token_that_is_part_of_another_does_not_uncover_it(issued):
    reply = {"id_token": "ya29.a0A", "refresh_token": "ya29.a0AReal0123456789"}
    placeholder = json.loads(through(hider_for(issued, "POST /notes"), reply))["refresh_token"]
    [token] = issued.found_in(placeholder.encode())
    assert (token.value, token.issuer.path) == (reply["refresh_token"], "")


@pytest.mark.parametrize("piece", [1, 5, 100])
def test_a_planted_token_that_overlaps_an_echo_does_not_uncover_the_rest(issued, piece):
    for value in (VALUE, f"planted-{VALUE[:3]}"):
        issued.add(ISSUER, "token", "accesstoken", value)
    scrubber, echo = Scrubber(issued.echoes_at("a.test")), f"<planted-{VALUE}>".encode()
    pieces = [scrubber.feed(echo[start : start + piece]) for start in range(0, len(echo), piece)]
    result = b"".join(pieces) + scrubber.finish()
    assert b"0123456789" not in result and len(result) == len(echo) and result.endswith(b">")


@pytest.mark.parametrize(
    ("cookie", "request_options", "is_hidden"),
    [
        ("sid=Real0123456789; Path=/; HttpOnly", {}, True),
        ('sid="Real0123456789";httponly;Secure', {}, True),
        ("sid=Real0123456789; HttpOnly", {"used": False}, False),
        ("sid=Real0123456789; HttpOnly", {"cookie": "sid=Real0123456789"}, False),
        ("sid=Real0123456789; Path=/HttpOnly", {}, False),
        ("csrftoken=Real0123456789; HttpOnly", {}, False),
        ("sid=deleted; Max-Age=0; HttpOnly", {}, False),
    ],
)
def test_only_a_cookie_that_the_secret_obtained_is_hidden(issued, cookie, request_options, is_hidden):
    response = http.Response.make(200, b"", {"set-cookie": cookie})
    hider_for(issued, "GET /", **request_options).hide_in_head(response)
    assert len(issued) == is_hidden
    placeholder = issued.at("a.test")[0].placeholder if is_hidden else "Real0123456789"
    assert response.headers["set-cookie"] == cookie.replace("Real0123456789", placeholder)


def test_a_name_in_a_cookie_stays_in_ordinary_data(issued):
    issued.add(ISSUER, "cookie", "user", "ada-lovelace")
    placeholder = issued.add(ISSUER, "cookie", "email", "ada.lovelace@example.com")
    scrub = Scrubber(issued.echoes_at("a.test")).whole
    assert scrub(b"ada-lovelace <ada.lovelace@example.com>") == b"ada-lovelace <ada.lovelace@example.com>"
    assert scrub(b"email=ada.lovelace@example.com") == f"email={placeholder}".encode()


def test_their_number_is_bounded_and_a_changing_cookie_pushes_out_no_login(issued):
    refresh = issued.add(ISSUER, "refresh", "refreshtoken", VALUE)
    cookies = [issued.add(ISSUER, "cookie", "sid", f"session-number-{n:05}") for n in range(300)]
    kept = {token.placeholder for token in issued.at("a.test")}
    assert kept == {refresh, *cookies[1 - limits.ISSUED_TOKENS :]}

    scrub = Scrubber(issued.echoes_at("a.test")).whole
    for padding in (b"." * size for size in range(5000, 5008)):  # each alignment in a large piece
        assert scrub(padding + b"session-number-00299") == padding + cookies[-1].encode()
