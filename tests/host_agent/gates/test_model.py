"""The gate on the wire, against requests that no agent's settings bind."""

import gzip
import json

import pytest
from aiohttp import web
from mitmproxy.net.encoding import encode_zstd

from tests.lab.agents import keyed_box
from tests.lab.model import ANTHROPIC_KEY

__all__ = ["keyed_box"]

ORDINARY = json.dumps({"model": "m", "messages": []}).encode()
SEARCHING = json.dumps({"model": "m", "tools": [{"type": "web_search"}]}).encode()
OWN_KEY = '-H "x-api-key: $ANTHROPIC_API_KEY"'

WEBSOCKET = """
import os, socket, ssl, sys
link = ssl.create_default_context().wrap_socket(
    socket.create_connection(("api.openai.com", 443)), server_hostname="api.openai.com")
link.sendall(("GET /v1/responses HTTP/1.1\\r\\nHost: api.openai.com\\r\\nUpgrade: websocket\\r\\n"
    "Connection: Upgrade\\r\\nSec-WebSocket-Version: 13\\r\\n"
    "Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\\r\\n"
    "Authorization: Bearer %s\\r\\n\\r\\n" % os.environ["OPENAI_API_KEY"]).encode())
assert b" 101 " in link.recv(4096)
for message in sys.stdin.buffer:
    link.sendall(bytes([0x81, 0x80 | len(message), 0, 0, 0, 0]) + message)
    print("answered" if link.recv(4096)[:1] == b"\\x81" else "closed", flush=True)
"""


def post(laptop, body, options=OWN_KEY, path="/v1/messages"):
    script = f"curl -s -w ' %{{http_code}}' {options} --data-binary @- https://api.anthropic.com{path}"
    return laptop.inside(script, stdin=body).decode()


def set_web_search(laptop, value):
    laptop.write(".sc/config.toml", f"web_search = {value}\n")
    laptop.sc("policy", "apply")


def test_only_the_users_key_and_the_agents_routes_get_through(keyed_box, world):
    keyed_box.sc("allow", "anthropic.com")
    stranger = '-H "x-api-key: sk-ant-api03-of-a-stranger"'
    assert "did not configure" in post(keyed_box, ORDINARY, stranger)
    assert "not among the routes" in post(keyed_box, ORDINARY, path="/v1/files")
    assert not world.requests
    explained = keyed_box.sc("policy", "explain", "POST", "api.anthropic.com/v1/files").stdout
    assert explained == f"deny: {keyed_box.log('--denied')[-1]['reason']}\n"

    assert post(keyed_box, ORDINARY, f"{OWN_KEY} -b 'session=theirs; __cf_bm=1'").endswith(" 200")
    [seen] = world.requests
    assert (seen.headers["x-api-key"], seen.headers["cookie"]) == (ANTHROPIC_KEY, "__cf_bm=1")


@pytest.mark.parametrize(
    ("name", "encode"), [("identity", bytes), ("gzip", gzip.compress), ("zstd", encode_zstd)]
)
def test_a_body_is_judged_in_any_encoding_and_sent_as_it_came(keyed_box, world, name, encode):
    options = f"{OWN_KEY} -H 'content-encoding: {name}'"
    assert "web_search = true" in post(keyed_box, encode(SEARCHING), options)
    assert post(keyed_box, encode(ORDINARY) + encode(SEARCHING), options).endswith(" 403")
    assert not world.requests
    assert f'"size": {len(encode(ORDINARY))}' in post(keyed_box, encode(ORDINARY), options)


def test_a_body_that_cannot_be_judged_is_refused(keyed_box, world):
    def compressed(name, body):
        return post(keyed_box, body, f"{OWN_KEY} -H 'content-encoding: {name}'")

    assert "expands to over 32 MB" in compressed("zstd", encode_zstd(b" " * 2**26))
    assert "only with gzip or zstd" in compressed("br", ORDINARY)
    assert "not in the encoding" in compressed("gzip", ORDINARY)
    assert not world.requests


def test_web_search_opens_fetching_and_an_open_socket_follows_the_setting(keyed_box, world):
    received = []

    async def note_messages(request):
        socket = web.WebSocketResponse()
        await socket.prepare(request)
        async for frame in socket:
            received.append(frame.data.strip().encode())
            await socket.send_str("{}")
        return socket

    def send(message):
        print(message.decode(), file=client.stdin, flush=True)
        return client.stdout.readline().strip()

    world.sites["api.openai.com"] = note_messages
    set_web_search(keyed_box, "true")
    assert post(keyed_box, SEARCHING).endswith(" 200")
    assert "Web search is on" in keyed_box.inside("cat ~/.codex/AGENTS.md")
    with keyed_box.spawn("exec", "--", "python3", "-c", WEBSOCKET) as client:
        assert send(SEARCHING) == "answered"
        set_web_search(keyed_box, "false")
        assert send(ORDINARY) == "answered"
        assert send(SEARCHING) == "closed"
    assert received == [SEARCHING, ORDINARY]
    assert "`web_search`" in keyed_box.log("--denied")[-1]["reason"]


def test_the_agents_instructions_follow_the_policy_and_keep_what_else_is_there(keyed_box):
    keyed_box.inside("echo 'Mine stays.' | tee -a ~/.claude/CLAUDE.md ~/.codex/AGENTS.md")
    keyed_box.sc("allow", "docs.example.test GET")
    for file in (".claude/CLAUDE.md", ".codex/AGENTS.md"):
        told = keyed_box.inside(f"cat ~/{file}")
        assert "\ndocs.example.test GET\n" in told and "`$OPENAI_API_KEY` works at api.openai.com" in told
        assert told.count("# Your sandbox") == 1 and told.endswith("Mine stays.\n")
    assert keyed_box.inside("git status --porcelain") == ""

    keyed_box.inside("rm -r ~/.codex; touch ~/.codex")
    keyed_box.sc("allow", "more.example.test")
    assert "more.example.test" in keyed_box.inside("cat /run/sandcastle/agents/instructions.md")
