"""A secret can be used, only where it is bound, and cannot be read."""

import base64
import gzip
import hashlib
import json
import zlib

import pytest
from aiohttp import web

from tests.lab.fence import TOKEN
from tests.lab.origins import TCP_ADDRESS, tcp_origin

BEARER = '-H "Authorization: Bearer $TOKEN"'


@pytest.fixture
def placeholder(fence):
    fence.allow("a.test", "b.test", "h2.test", token_for="a.test")
    return fence.run("printf %s $TOKEN")


def test_the_origin_gets_the_secret_and_the_log_says_so(fence, world, placeholder):
    fence.run(f'curl -sS --fail {BEARER} -H "Cookie: a=$TOKEN; b=2" https://a.test/')
    [seen] = world.requests
    assert (seen.headers["authorization"], seen.headers["cookie"]) == (f"Bearer {TOKEN}", f"a={TOKEN}; b=2")
    assert (placeholder[:4], len(placeholder), placeholder != TOKEN) == ("tok_", len(TOKEN), True)
    assert fence.news()[0]["secrets"] == ["TOKEN"]


@pytest.mark.parametrize("login", ["me:{}", "{}:"])
def test_it_is_swapped_inside_basic_auth(fence, world, placeholder, login):
    fence.run(f"curl -sS --fail -u {login.format('$TOKEN')} https://a.test/")
    assert base64.b64decode(world.requests[0].headers["authorization"][6:]).decode() == login.format(TOKEN)


@pytest.mark.parametrize(
    ("options", "why"),
    [
        (f"{BEARER} https://b.test/", "it is bound to a.test, not b.test"),
        (f"{BEARER} https://x.a.test/", "it is bound to a.test, not x.a.test"),
        ("-u me:$TOKEN https://b.test/", "it is bound to a.test, not b.test"),
        (f"{BEARER} http://a.test/", "plain HTTP does not prove the destination"),
        ("https://a.test/$TOKEN?key=$TOKEN", "--in-url"),
        ("-d key=$TOKEN https://a.test/", "it is in the body"),
    ],
)
def test_elsewhere_it_stays_a_placeholder_and_the_log_says_why(fence, world, placeholder, options, why):
    reply = json.loads(fence.run(f"curl -sS --fail {options}"))
    assert TOKEN not in repr(world.requests)
    assert base64.b64encode(f"me:{TOKEN}".encode()).decode() not in repr(world.requests)
    assert (
        reply["sha256"]
        == hashlib.sha256(f"key={placeholder}".encode() if "-d" in options else b"").hexdigest()
    )
    assert why in json.dumps(fence.news())


def test_a_redirect_does_not_carry_it_away(fence, world, placeholder):
    async def redirect(request):
        return web.Response(status=302, headers={"location": f"https://b.test/{request.headers['x-key']}"})

    world.sites["a.test"] = redirect
    fence.run('curl -sS --fail --location -H "X-Key: $TOKEN" https://a.test/')
    [seen] = world.seen("b.test")
    assert (seen.target, seen.headers["x-key"]) == (f"/{placeholder}", placeholder)


def test_another_credential_passes_unchanged(fence, world, placeholder):
    fence.run("curl -sS --fail -H 'Authorization: Bearer upload-token' https://a.test/")
    assert world.requests[0].headers["authorization"] == "Bearer upload-token"


def test_it_can_opt_in_to_the_url(fence, world, placeholder):
    fence.allow("a.test", token_for="a.test", in_url=True, value="a/b+c=d&efgh")
    fence.run('curl -sS --fail "https://a.test/bot$TOKEN/x?key=$TOKEN"')
    assert world.requests[0].target == "/bota%2Fb%2Bc%3Dd%26efgh/x?key=a%2Fb%2Bc%3Dd%26efgh"
    assert fence.news()[0]["path"] == f"/bot{placeholder}/x"


@pytest.mark.parametrize("size", [1024, 2**20 + 1, 100 * 2**20])
@pytest.mark.parametrize("source", ["/tmp/body", "- < /tmp/body"], ids=["sized", "chunked"])
@pytest.mark.parametrize("domain", ["a.test", "h2.test"])
def test_a_body_of_any_size_arrives_whole_and_authenticated(fence, world, size, source, domain):
    fence.allow(domain, token_for=domain)
    digest = fence.run(f"yes 0123456 | head -c {size} | tee /tmp/body | sha256sum").split()[0]
    reply = json.loads(fence.run(f"curl -sS --fail {BEARER} https://{domain}/up -T {source}; rm /tmp/body"))
    assert (reply["size"], reply["sha256"]) == (size, digest)
    if domain == "h2.test":
        assert (reply["http"], reply["authorization_sha256"]) == (
            "2",
            hashlib.sha256(f"Bearer {TOKEN}".encode()).hexdigest(),
        )
    else:
        assert world.requests[0].headers["authorization"] == f"Bearer {TOKEN}"


ENCODINGS = {"identity": bytes, "gzip": gzip.compress, "deflate": zlib.compress}


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("piece", [1, 9999], ids=["split", "whole"])
@pytest.mark.parametrize("login", [BEARER, "-u me:$TOKEN"])
def test_an_echo_comes_back_as_the_placeholder(fence, world, placeholder, encoding, piece, login):
    async def echo(request):
        said = request.headers["authorization"]
        body = ENCODINGS[encoding](f"<{said}>".encode())
        response = web.StreamResponse(reason=said, headers={"x-echo": said, "content-encoding": encoding})
        response.content_length = len(body) if piece > 1 else None
        await response.prepare(request)
        for start in range(0, len(body), piece):
            await response.write(body[start : start + piece])
        return response

    world.sites["a.test"] = echo
    basic = "Basic " + base64.b64encode(f"me:{placeholder}".encode()).decode()
    sent = f"Bearer {placeholder}" if login == BEARER else basic
    reply = fence.run(f"curl -sS --include --compressed {login} https://a.test/")
    assert (reply.count(sent), reply.endswith(f"<{sent}>")) == (3, True)


def test_an_echo_is_scrubbed_even_from_a_request_that_carried_no_secret(fence, world, placeholder):
    async def recall(request):
        return web.Response(text=f"last seen: {TOKEN}")

    world.sites["a.test"] = recall
    assert fence.run("curl -sS http://a.test/") == f"last seen: {placeholder}"


@pytest.mark.parametrize(
    "reply",
    [
        b"HTTP/1.1 200 OK\r\nContent-Encoding: br\r\nContent-Length: 28\r\n\r\n" + TOKEN.encode()[::-1],
        b"HTTP/1.1 200 OK\r\nContent-Encoding: gzip\r\nContent-Length: 28\r\n\r\n" + TOKEN.encode()[::-1],
        b"HTTP/1.1 200 OK\r\nTransfer-Encoding: gzip\r\n\r\n" + TOKEN.encode()[::-1],
        b"HTTP/1.1 " + TOKEN.encode() + b"\r\n\r\n",
        b"HTTP/1.1 200 OK\r\nContent-Length: " + TOKEN.encode() + b"\r\n\r\n",
    ],
)
def test_a_reply_that_cannot_be_checked_is_refused(fence, world, placeholder, reply):
    world.addresses["a.test"] = [TCP_ADDRESS]
    with tcp_origin(world, 443, tls=world.tls_context("a.test"), reply=reply):
        output = fence.run(f"curl -sS --fail-with-body {BEARER} https://a.test/ || echo refused", check=False)
    assert "refused" in output
    assert TOKEN not in output and TOKEN[::-1] not in output


def test_rotation_keeps_the_placeholder_and_needs_no_restart(fence, world, placeholder):
    async def echo(request):
        return web.Response(text=request.headers["x-key"])

    world.sites["a.test"] = echo
    fence.allow("a.test", token_for="a.test", value="a-much-longer-value-than-the-first-one-was")
    assert fence.run(f"curl -sS -H 'X-Key: {placeholder}' https://a.test/") == placeholder
    assert world.requests[0].headers["x-key"] == "a-much-longer-value-than-the-first-one-was"


def test_it_is_nowhere_in_the_sandbox_or_on_the_hosts_disk(fence, placeholder):
    fence.run(f"curl -sS --fail {BEARER} https://a.test/")
    everything = "cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline; tar -c /workspace ~ /tmp /run /etc /dev/shm"
    inside = fence.run(f"({everything}) 2>/dev/null || true")
    assert placeholder in inside
    assert TOKEN not in inside
    assert not [
        file for file in fence.folder.rglob("*") if file.is_file() and TOKEN.encode() in file.read_bytes()
    ]
