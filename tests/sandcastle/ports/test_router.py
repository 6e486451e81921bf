import hashlib
import http.client
import json
import os
import socket
import sys
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import pytest

from tests.lab.ports import forwarding, listeners, run_dev_server, seen, send, urls
from tests.lab.seal import NETWORK


def test_two_sandboxes_serve_on_the_same_port(pair):
    port = urlsplit(pair.urls["one"]).port
    for name, url in pair.urls.items():
        assert url == f"http://3000-{name}-shop.localhost:{port}"
        assert json.load(send(url))["sandbox"] == name
    assert listeners(port).keys() == {f"127.0.0.1:{port}", f"[::1]:{port}"}
    assert not listeners(3000)


@pytest.mark.parametrize(
    ("address", "port"), [("0.0.0.0", 4001), ("::1", 4002), ("::", 4003), ("127.0.0.2", 4004)]
)
def test_a_server_on_any_address_is_reached_from_either_family(pair, address, port):
    url = run_dev_server(pair, "one", port, address)
    assert [send(url, via=via).status for via in ("127.0.0.1", "::1")] == [200, 200]


def test_the_gateways_listeners_are_neither_listed_nor_reached(pair):
    assert not urls(pair, "two").keys() & {53, 80, 443, 3128}
    for port in (80, 443, 3128):
        reply = send(pair.urls["two"].replace("3000-", f"{port}-"))
        assert (reply.status, f"Nothing is listening on port {port} in two." in reply.read().decode()) == (
            502,
            True,
        )


def test_headers_arrive_as_they_were_sent(pair):
    url = pair.urls["one"]
    for origin in (url, url.replace("3000-", "5173-")):
        headers = {"Host": urlsplit(url).netloc, "Origin": origin, "x-MiXed": "1", "Content-Length": "1"}
        headers["Accept-Encoding"] = "br"
        assert json.load(send(url, headers=headers, body=b"x"))["headers"] == headers


def test_each_request_on_a_connection_is_routed_on_its_own(pair):
    connection = http.client.HTTPConnection("127.0.0.1", urlsplit(pair.urls["one"]).port)
    replies = []
    for name in ("one", "one", "two"):
        connection.request("GET", "/", headers={"Host": urlsplit(pair.urls[name]).netloc})
        replies.append(json.load(connection.getresponse()))
    assert [reply["sandbox"] for reply in replies] == ["one", "one", "two"]
    assert replies[0]["client_port"] == replies[1]["client_port"]
    connection.request("GET", "/", headers={"Host": "rebound.test"})
    assert connection.getresponse().status == 404


def test_many_connections_at_once(pair):
    with ThreadPoolExecutor(20) as pool:
        assert set(pool.map(lambda _: send(pair.urls["one"]).status, range(60))) == {200}


def test_an_event_arrives_while_the_next_is_held_back(pair):
    events = send(pair.urls["one"], "/events")
    assert events.readline() == b"data: first\n"
    send(pair.urls["one"], "/release")
    assert events.read() == b"\ndata: second\n\n"


@pytest.mark.parametrize("chunked", [False, True])
def test_a_large_upload_arrives_whole(pair, chunked):
    pieces = [os.urandom(2**20)] * 100
    reply = send(pair.urls["one"], body=iter(pieces) if chunked else b"".join(pieces))
    assert json.load(reply)["sha256"] == hashlib.sha256(b"".join(pieces)).hexdigest()


def test_a_reply_before_the_upload_ends_gets_through(pair):
    assert send(pair.urls["one"], "/full", body=bytes(20 * 2**20)).status == 413


def test_an_upgraded_connection_carries_bytes_both_ways(pair):
    address = urlsplit(pair.urls["one"])
    with socket.create_connection(("::1", address.port)) as client, client.makefile("rb") as replies:
        upgrade = "Connection: Upgrade\r\nUpgrade: websocket"
        client.sendall(f"GET /echo HTTP/1.1\r\nHost: {address.netloc}\r\n{upgrade}\r\n\r\n".encode())
        assert replies.readline().startswith(b"HTTP/1.1 101")
        client.sendall(b"\x00world")
        client.shutdown(socket.SHUT_WR)
        assert replies.read().endswith(b"\r\n\r\nhello \x00world")


def test_a_server_that_is_not_http_gets_a_page(pair):
    reply = send(pair.urls["one"], "/garbage")
    assert reply.status == 502
    assert "sc forward" in reply.read().decode()


@pytest.mark.parametrize(
    "host",
    ["localhost", "127.0.0.1", "3000-one-shop.localhost.evil.test", "x.3000-one-shop.localhost",
     "99999-one-shop.localhost", "3000-three-shop.localhost", "3000-one-shop.localhost:1@evil.test", "<b>"],
)  # fmt: skip
def test_other_host_names_are_refused(pair, host):
    reply = send(pair.urls["one"], "/misnamed", headers={"Host": host})
    assert reply.status == 404
    assert "/misnamed" not in seen(pair, "one")


def test_a_strangers_link_is_offered_as_text(pair):
    headers = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}
    page = send(pair.urls["one"], '//evil.test/"><script>', headers=headers).read().decode()
    assert f'href="{pair.urls["one"]}//evil.test/&quot;&gt;&lt;script&gt;"' in page
    assert "<script>" not in page


def test_open_starts_the_browser(pair, monkeypatch):
    monkeypatch.setitem(pair.env, "BROWSER", f"sh -c 'echo %s > {pair.folder}/opened'")
    assert pair.sc("open", "3000", "-s", "one").stdout == f"{pair.urls['one']}\n"
    assert (pair.folder / "opened").read_text() == f"{pair.urls['one']}\n"
    assert "Nothing is listening on port 3999" in pair.sc("open", "3999", "-s", "one").stderr


def test_an_address_outlasts_a_stop_and_a_killed_daemon(pair):
    url = pair.urls["two"]
    pair.sc("stop", "two")
    reply = send(url)
    assert (reply.status, "two is stopped. Run: sc start two" in reply.read().decode()) == (503, True)
    pair.kill_daemon()
    pair.start("two")
    assert send(url).status == 502
    assert run_dev_server(pair, "two", 3000) == url
    assert send(url).status == 200


def test_the_daemon_is_wanted_for_its_router_while_there_is_a_sandbox(pair, laptop):
    script = "from sandcastle.ports.router import Router; r = Router(); r.start(); print(r.is_wanted())"
    assert laptop.run(sys.executable, "-c", script).stdout == "False\n"
    assert pair.run(sys.executable, "-c", script).stdout == "False\n"  # the daemon has it
    pair.kill_daemon()
    assert pair.run(sys.executable, "-c", script).stdout == "True\n"
    assert urls(pair, "one")[3000] == pair.urls["one"]


def test_the_router_moves_if_its_port_is_taken_and_says_so(laptop):
    laptop.start("box")
    before = urlsplit(run_dev_server(laptop, "box", 3000)).port
    laptop.kill_daemon()
    with socket.create_server(("::1", before), family=socket.AF_INET6):
        listed = laptop.sc("ports", "--json")
    assert f"Another program has taken port {before}" in listed.stderr
    assert send(json.loads(listed.stdout)[0]["url"]).status == 200
    laptop.kill_daemon()


def test_a_sandbox_with_loopback_allowed_reaches_neither_the_router_nor_a_forward(pair, laptop, world):
    router = urlsplit(pair.urls["one"])
    config = laptop.home / ".config/sandcastle/config.toml"
    config.write_text(config.read_text().replace(NETWORK, '127.0.0.0/8", "::1/128'))
    world.addresses["local.test"] = ["127.0.0.1", "::1"]
    laptop.write(".sc/allowlist.txt", f"tcp local.test:{router.port}\nlocal.test:4100\n")
    laptop.start("box")
    fetch = "curl -s --max-time 30 -o /dev/null -w '%{http_code}' --noproxy '*'"
    with forwarding(pair, "one", "3000:4100"):
        laptop.inside(f"{fetch} -H 'Host: {router.netloc}' local.test:{router.port}/escaped || true")
        assert laptop.inside(f"{fetch} local.test:4100/escaped") == "403"
    assert "/escaped" not in seen(pair, "one")
    denied = [entry["reason"] for entry in laptop.log() if entry["verdict"] == "deny"]
    assert ["sandcastle's own listener" in reason for reason in denied] == [True, True], laptop.log()
    with socket.create_server(("127.0.0.1", 4100)) as own, ThreadPoolExecutor() as pool:
        status = pool.submit(laptop.inside, f"{fetch} local.test:4100")
        with own.accept()[0] as connection:
            connection.recv(4096)
            connection.sendall(b"HTTP/1.1 204 No Content\r\n\r\n")
            assert status.result() == "204"


def test_every_runtime_and_host_serves_its_ports(each_runtime):
    url = run_dev_server(each_runtime, "box", 3000, "::1")
    assert urls(each_runtime, "box") == {3000: url}
    body = os.urandom(5 * 2**20)
    assert json.load(send(url, body=body))["sha256"] == hashlib.sha256(body).hexdigest()
    each_runtime.kill_daemon()
    assert urls(each_runtime, "box") == {3000: url}
    assert send(url).status == 200
    each_runtime.kill_daemon()
