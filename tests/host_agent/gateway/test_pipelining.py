"""HTTP/1.1 requests that are written together are each judged, and answered in order."""

import json

import pytest
from aiohttp import web

from tests.lab.fence import TOKEN

CLIENT = """
import h11, json, os, socket, ssl

def pipeline(route, requests):
    proxied = route.startswith("proxy")
    link = socket.create_connection(("127.0.0.53", 3128) if proxied else ("a.test", int(route)), 60)
    if route == "proxy-connect":
        link.sendall(b"CONNECT a.test:443 HTTP/1.1\\r\\n\\r\\n")
        link.recv(100)
    if route in ("443", "proxy-connect"):
        link = ssl.create_default_context().wrap_socket(link, server_hostname="a.test")
    wire = ""
    for method, host, path, rest in requests:
        target = f"http://{host}{path}" if route == "proxy" else path
        wire += f"{method} {target} HTTP/1.1\\r\\nHost: {host}\\r\\nX-Key: {os.environ['TOKEN']}\\r\\n{rest}"
    link.sendall(wire.encode())
    reader, replies = h11.Connection(h11.CLIENT), []
    for method, *_ in requests:
        reader.send(h11.Request(method=method, target="/", headers=[("host", "-")]))
        reader.send(h11.EndOfMessage())
        body = b""
        while not isinstance(event := reader.next_event(), h11.EndOfMessage):
            if event is h11.NEED_DATA:
                reader.receive_data(link.recv(65536))
            elif isinstance(event, h11.Response):
                status = event.status_code
            elif isinstance(event, h11.Data):
                body += event.data
        replies.append([status, body.decode()[:18].strip()])
        reader.start_next_cycle()
    print(json.dumps(replies))
"""
REFUSED = [403, "sandcastle refused"]
SMUGGLED = "GET /smuggled HTTP/1.1\r\nHost: a.test\r\n\r\n"


def sized(body):
    return f"Content-Length: {len(body)}\r\n\r\n{body}"


def chunked(body):
    return f"Transfer-Encoding: chunked\r\n\r\n{len(body):x}\r\n{body}\r\n0\r\n\r\n"


async def name_the_request(request):
    padding = " " * 2**21 if request.path == "/large" else ""
    return web.Response(text=f"{request.path} {len(await request.read())}{padding}")


def pipeline(fence, route, requests):
    return json.loads(fence.python(f"{CLIENT}\npipeline({route!r}, {requests!r})"))


@pytest.mark.parametrize("route", ["80", "443", "proxy", "proxy-connect"])
def test_replies_come_in_order_with_refusals_and_bodies_mixed_in(fence, world, route):
    fence.allow("a.test", "deny a.test /no*", token_for="a.test")
    world.sites["a.test"] = name_the_request
    steps = [
        *((("GET", f"/{n}", "\r\n"), [200, f"/{n} 0"]) for n in range(6)),
        (("GET", "/no", "\r\n"), REFUSED),
        (("POST", "/sized", sized("x" * 600_000)), [200, "/sized 600000"]),
        (("POST", "/no-sized", sized(SMUGGLED)), REFUSED),
        (("POST", "/no-chunked", chunked(SMUGGLED * 9000)), REFUSED),
        (("HEAD", "/no-head", "\r\n"), [403, ""]),
        (("HEAD", "/head", "\r\n"), [200, ""]),
        (("POST", "/chunked", chunked("abc") + "\r\n"), [200, "/chunked 3"]),
        (("PUT", "/expect", "Expect: 100-continue\r\n" + sized("ab")), [200, "/expect 2"]),
        (("GET", "/large", "\r\n"), [200, "/large 0"]),
        *((("GET", f"/many{n}", "\r\n"), [200, f"/many{n} 0"]) for n in range(150)),
    ]
    requests = [(method, "a.test", path, rest) for (method, path, rest), _ in steps]
    assert pipeline(fence, route, requests) == [reply for _, reply in steps]

    verdicts = [(path, "deny" if path.startswith("/no") else "allow") for (_, path, _), _ in steps]
    assert [(each["path"], each["verdict"]) for each in fence.news()] == verdicts
    assert [seen.target for seen in world.requests] == [path for path, said in verdicts if said == "allow"]
    assert all((seen.headers["x-key"] == TOKEN) == seen.tls for seen in world.requests)


def test_each_request_to_the_proxy_goes_to_its_own_host(fence, world):
    fence.allow("a.test", "b.test", token_for="a.test")
    world.sites |= dict.fromkeys(["a.test", "b.test"], name_the_request)
    hosts = ["a.test", "b.test", "c.test", "a.test", "b.test"]
    replies = pipeline(fence, "proxy", [("GET", host, f"/{n}", "\r\n") for n, host in enumerate(hosts)])
    assert replies == [[200, "/0 0"], [200, "/1 0"], REFUSED, [200, "/3 0"], [200, "/4 0"]]
    assert [seen.domain for seen in world.requests] == ["a.test", "b.test", "a.test", "b.test"]
