"""Tokens and session cookies that a bound domain issues can be used, and cannot be read."""

import asyncio
import base64
import gzip
import json
import os
import shlex
from pathlib import Path
from urllib.parse import parse_qsl, urlencode

import pytest
from aiohttp import web

from tests.lab.agents import crash_host_agent
from tests.lab.fence import TOKEN, next_output

BEARER = '-H "Authorization: Bearer $TOKEN"'
ACCESS, REFRESH, SESSION = "ya29.Real/Access+Token4827=", "1//RealRefresh-Token9153", "RealSession7f3a9c1d5e"
CLAIMS = ".".join(
    base64.urlsafe_b64encode(part).decode().rstrip("=") for part in (b'{"alg":"RS256"}', b'{"sub":"ada"}')
)
SIGNATURE = "RealSignature_0123456789-abcdefg"
TOKENS = {"access_token": ACCESS, "refresh_token": REFRESH, "id_token": f"{CLAIMS}.{SIGNATURE}"}


@pytest.fixture
def bodies(fence, world):
    """Serves a login at a.test, and collects the bodies that reach it."""
    received = []

    async def site(request):
        received.append(await request.text())
        if request.path == "/echo":
            return web.Response(text=f"{ACCESS} {REFRESH} {SESSION}")
        if request.path not in ("/oauth/token", "/login"):
            return web.Response(text="ok")
        response = web.json_response(TOKENS | {"token_type": "Bearer"})
        response.set_cookie("sid", SESSION, httponly=True)
        response.set_cookie("theme", "a-cookie-for-scripts")
        return response

    world.sites["a.test"] = site
    fence.allow("a.test", "b.test", "c.test", token_for="a.test", domains=["a.test", "b.test"])
    return received


def log_in(fence, path="/oauth/token"):
    return json.loads(fence.run(f"curl -sS --fail -c /tmp/jar {BEARER} -d x=1 https://a.test{path}"))


def arrives_as(fence, world, token, url="https://a.test/api"):
    fence.run(f"curl -sS --fail -H 'Authorization: Bearer {token}' -b /tmp/jar {url}")
    headers = world.requests[-1].headers
    return headers["authorization"].removeprefix("Bearer "), headers.get("cookie", "")


def test_they_work_at_the_secrets_domains_and_are_never_readable(fence, world, bodies):
    got = log_in(fence)
    access = got["access_token"]
    assert "Real" not in json.dumps(got) + fence.run("cat /tmp/jar")
    assert got["id_token"].startswith(f"{CLAIMS}.") and got["token_type"] == "Bearer"
    request, *issues = fence.news()
    assert [(each["kind"], each["path"]) for each in issues] == [("token", request["path"])] * 4
    assert "cookie sid" in issues[0]["reason"] and "Real" not in str(issues)
    assert log_in(fence) == got and len(fence.news()) == 1
    fence.run(f"curl -sS -r 17- {BEARER} https://a.test/oauth/token")
    assert "range" not in world.requests[-1].headers

    token, cookies = arrives_as(fence, world, access)
    assert (token, set(cookies.split("; "))) == (ACCESS, {f"sid={SESSION}", "theme=a-cookie-for-scripts"})
    assert fence.news()[-1]["secrets"] == ["TOKEN"]
    assert arrives_as(fence, world, got["id_token"], "https://b.test/")[0] == TOKENS["id_token"]
    assert arrives_as(fence, world, access, "https://c.test/")[0] == access
    assert "not c.test" in fence.news()[-1]["not_swapped"]["TOKEN"]
    assert "Real" not in str(arrives_as(fence, world, access, "http://a.test/"))

    echo = fence.run("curl -sS https://a.test/echo")
    assert echo.startswith(f"{access} {got['refresh_token']} ") and "Real" not in echo
    on_disk = [file.read_bytes() for file in fence.laptop.home.rglob("*") if file.is_file()]
    assert not [content for content in on_disk if SESSION.encode() in content or REFRESH.encode() in content]


def test_they_outlast_a_crash_and_end_with_the_secret(fence, world, bodies):
    stored = Path(f"/dev/shm/sandcastle-{os.getuid()}/{fence.folder.name}/issued-tokens.json")
    access = log_in(fence)["access_token"]
    crash_host_agent(fence.laptop)
    assert arrives_as(fence, world, access)[0] == ACCESS and SESSION in stored.read_text()

    fence.allow("a.test")
    assert "Real" not in str(arrives_as(fence, world, access)) + stored.read_text()
    fence.allow("a.test", token_for="a.test")
    assert "Real" not in str(arrives_as(fence, world, access))

    access = log_in(fence)["access_token"]
    fence.allow("a.test", token_for="a.test", value="tok_another_accounts_token")
    assert "Real" not in str(arrives_as(fence, world, access))


def test_only_a_token_request_gets_the_refresh_token_in_its_body(fence, bodies):
    refresh = log_in(fence, "/login")["refresh_token"]
    grant = {"grant_type": "refresh_token", "refresh_token": refresh}

    def post(path, fields, *, as_json=False, scheme="https"):
        data = f"--json {shlex.quote(json.dumps(fields))}" if as_json else f"-d '{urlencode(fields)}'"
        assert "Real" not in fence.run(f"curl -sS --fail {data} {scheme}://a.test{path}")
        return json.loads(bodies[-1]) if as_json else dict(parse_qsl(bodies[-1]))

    real = grant | {"refresh_token": REFRESH}
    assert post("/oauth/token", grant | {"state": refresh}) == real | {"state": refresh}
    assert post("/login", grant, as_json=True) == real
    assert post("/auth/refresh", {"refreshToken": refresh}, as_json=True) == {"refreshToken": REFRESH}
    assert post("/oauth/revoke", {"token": refresh}) == {"token": REFRESH}
    for path, fields in [
        ("/notes", grant),
        ("/notes/token", grant),
        ("/oauth/token/../../notes", grant),
        ("/oauth/token?_method=PUT", grant),
        ("/oauth/token", grant | {"grant_type": "password"}),
        ("/login", {"refresh_token": refresh}),
    ]:
        assert post(path, fields) == fields
    assert post("/oauth/token", grant, scheme="http") == grant


def test_a_gate_that_withholds_the_secret_withholds_them_too(fence, world, bodies):
    world.sites["github.com"] = world.sites["a.test"]
    fence.allow("a.test", "github.com", token_for="a.test", domains=["a.test", "github.com"])
    access = log_in(fence)["access_token"]
    assert arrives_as(fence, world, access, "https://github.com/other/private/info/refs")[0] == access
    assert fence.news()[-1]["not_swapped"] == {"TOKEN": "it is for this sandbox's repository"}


def test_a_compressed_form_and_a_redirects_fragment_are_covered(fence, world, bodies):
    async def site(request):
        if request.path == "/authorize":
            fragment = urlencode({"access_token": ACCESS, "state": "mine"})
            return web.Response(status=302, headers={"location": f"http://localhost/back#{fragment}"})
        headers = {"content-encoding": "gzip", "content-type": "application/x-www-form-urlencoded"}
        return web.Response(body=gzip.compress(urlencode(TOKENS).encode()), headers=headers)

    world.sites["b.test"] = site
    location = fence.run(f"curl -sS -w '%header{{location}}' {BEARER} https://b.test/authorize")
    fragment = dict(parse_qsl(location.partition("#")[2]))
    form = fence.run("curl -sS -d code=1 https://b.test/login/oauth/access_token")
    assert "Real" not in location + form and fragment["state"] == "mine"
    assert dict(parse_qsl(form))["access_token"] == fragment["access_token"]
    assert arrives_as(fence, world, fragment["access_token"])[0] == ACCESS


def test_a_reply_streams_and_is_scrubbed_of_a_token_issued_meanwhile(fence, world, bodies):
    go_on = asyncio.Event()

    async def site(request):
        response = web.StreamResponse(headers={"content-type": "application/json"})
        await response.prepare(request)
        await response.write(b'{"rows": [')
        await go_on.wait()
        await response.write(b'{"access_token": "a-rows-own-field"},' * 100_000 + f'"{ACCESS}"]}}'.encode())
        return response

    world.sites["b.test"] = site
    with fence.spawn(f"curl -sSN {BEARER} https://b.test/rows") as command:
        start = next_output(command)
        access = log_in(fence)["access_token"]
        world.loop.call_soon_threadsafe(go_on.set)
        rows = json.loads(start + command.result().stdout.decode())["rows"]
    assert rows == [{"access_token": "a-rows-own-field"}] * 100_000 + [access]


def test_a_token_of_the_sandboxs_choosing_does_not_uncover_the_secret(fence, world, bodies):
    async def reflect(request):
        return web.json_response({"access_token": request.headers["x-say"]})

    def say(text):
        return json.loads(fence.run(f'curl -sS -H "X-Say: {text}" -d x https://b.test/'))["access_token"]

    world.sites["b.test"] = reflect
    chosen = "chosen-by-the-sandbox-"
    assert say(chosen + TOKEN[:5]) != chosen + TOKEN[:5]
    assert TOKEN[5:] not in say(f"{chosen}$TOKEN")
    fence.run("touch /tmp/jar")
    assert arrives_as(fence, world, say("wrapped-$TOKEN"))[0] == f"wrapped-{TOKEN}"


def test_pythons_cookie_jar_keeps_a_session(fence, world, bodies):
    jar = fence.python("""
        import http.cookiejar, os, urllib.request as client
        jar = http.cookiejar.CookieJar()
        opener = client.build_opener(client.HTTPCookieProcessor(jar))
        opener.open(client.Request("https://a.test/login", b"x=1", {"X-Key": os.environ["TOKEN"]})).read()
        opener.open("https://a.test/api").read()
        print(jar)
    """)
    assert "sid=" in jar and "Real" not in jar
    assert f"sid={SESSION}" in world.requests[-1].headers["cookie"]


def test_a_planted_token_does_not_disguise_the_next_login(fence, world, bodies):
    async def document(request):
        return web.json_response({"access_token": request.headers["x-say"]})

    world.sites["b.test"] = document
    for text in ("access_token", "refresh_token", "HttpOnly;", "Set-Cookie", "set-cookie", ACCESS[:8]):
        fence.run(f"curl -sS --fail -H 'X-Say: {text}' -d x https://b.test/")
    assert "Token4827" not in (reply := fence.run(f"curl -sSi {BEARER} -d x https://a.test/oauth/token"))
    assert REFRESH not in reply and SESSION not in reply
