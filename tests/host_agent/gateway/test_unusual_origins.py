"""The rarer things that real servers do."""

import asyncio
import contextlib
import ssl
from pathlib import Path

import h2.config
import h2.connection
import h2.events
import pytest
from hyperframe.frame import GoAwayFrame

from tests.lab.fence import next_output
from tests.lab.origins import TCP_ADDRESS, serving
from tests.lab.waiting import wait_until

END_OF_HEAD = b"\r\n\r\n"
OK = b"HTTP/1.1 200 OK\r\ncontent-length: 2\r\n\r\nok"
CHUNKED = b"transfer-encoding: chunked\r\n\r\n2\r\nok\r\n0\r\n"
CURL = "curl -sS --max-time 60"


@pytest.fixture
def origin(fence, world):
    """Call it with a handler of raw connections, which then answers for `raw.test`."""
    world.addresses["raw.test"] = [TCP_ADDRESS]
    fence.allow("raw.test")
    with contextlib.ExitStack() as stack:
        yield lambda serve, tls=None: stack.enter_context(
            serving(world, serve, TCP_ADDRESS, 443 if tls else 80, tls)
        )


@pytest.mark.parametrize(
    "reply",
    [
        b"HTTP/1.1 103 Early Hints\r\nlink: </a.css>\r\n\r\n" + OK,
        b"HTTP/1.1 100 Continue\r\n\r\n" + OK,
        b"HTTP/1.1 200 OK\r\n" + CHUNKED + b"x-sum: 1\r\n\r\n",
    ],
    ids=["103", "100", "trailers"],
)
def test_the_reply_gets_through(fence, origin, reply):
    async def serve(reader, writer):
        await reader.readuntil(END_OF_HEAD)
        writer.write(reply)
        await reader.read()

    origin(serve)
    assert fence.run(f"{CURL} http://raw.test/") == "ok"


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        (b"", "the server gave no whole reply"),
        (OK[:-1], "the server gave no whole reply"),
        (b"HTTP/1.1 500 No\r\n\r\nwhy", "the server answered with status 500"),
    ],
    ids=["none", "cut short", "error"],
)
def test_a_reply_that_fails_is_logged_against_its_request(fence, origin, reply, reason):
    async def serve(reader, writer):
        await reader.readuntil(END_OF_HEAD)
        writer.write(reply)
        writer.close()

    origin(serve)
    fence.run(f"! {CURL} --fail http://raw.test/")
    request, ending = fence.news()
    assert (ending["call"], ending["port"], ending["reason"]) == (request["id"], 80, reason)


def test_a_request_that_is_not_waited_for_is_logged_as_such(fence, origin):
    arrived = []

    async def serve(reader, writer):
        arrived.append(await reader.readuntil(END_OF_HEAD))
        await reader.read()

    origin(serve)
    with fence.spawn(f"{CURL} http://raw.test/"):
        wait_until(lambda: arrived, "the request")
        fence.run("pkill -x curl")
        wait_until(lambda: "the client left before a reply" in fence.reasons(), "the record")


def test_an_early_refusal_ends_an_upload(fence, origin):
    async def serve(reader, writer):
        await reader.readuntil(END_OF_HEAD)
        writer.write(b"HTTP/1.1 401 No\r\n" + CHUNKED + b"\r\n")
        while await reader.read(65536):
            pass

    origin(serve)
    assert fence.run(f"truncate -s 200M /tmp/big; {CURL} -T /tmp/big http://raw.test/; rm /tmp/big") == "ok"


def test_a_kept_connection_that_the_origin_drops_is_retried_by_the_client(fence, origin):
    async def serve(reader, writer):
        await reader.readuntil(END_OF_HEAD)
        writer.write(OK)
        await reader.readuntil(END_OF_HEAD)

    origin(serve)
    assert fence.run(f"{CURL} http://raw.test/ http://raw.test/") == "okok"


def test_a_graceful_goodbye_lets_requests_finish_and_the_next_dials_afresh(fence, world, origin):
    async def serve(reader, writer):
        server = h2.connection.H2Connection(h2.config.H2Configuration(client_side=False))
        server.initiate_connection()
        answered = False
        while data := await reader.read(65536):
            for event in server.receive_data(data):
                if isinstance(event, h2.events.RequestReceived) and not answered:
                    answered = True
                    writer.write(
                        server.data_to_send() + GoAwayFrame(last_stream_id=event.stream_id).serialize()
                    )
                    await asyncio.sleep(0.1)
                    server.send_headers(event.stream_id, [(":status", "200")])
                    server.send_data(event.stream_id, b"ok", end_stream=True)
            writer.write(server.data_to_send())

    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    world.authority.issue_cert("raw.test").configure_cert(tls)
    tls.set_alpn_protocols(["h2"])
    origin(serve, tls)
    assert fence.run(f"{CURL} https://raw.test/ https://raw.test/") == "okok"


def test_many_stalled_downloads_on_one_connection_all_finish(fence):
    fence.allow("h2.test")
    finished = fence.python("""
        import socket, ssl, time, h2.connection, h2.events
        context = ssl.create_default_context()
        context.set_alpn_protocols(["h2"])
        tls = context.wrap_socket(socket.create_connection(("h2.test", 443)), server_hostname="h2.test")
        tls.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        client = h2.connection.H2Connection()
        client.initiate_connection()
        head = {":method": "GET", ":scheme": "https", ":authority": "h2.test", ":path": "/3"}
        for stream in range(1, 100, 2):
            client.send_headers(stream, head.items(), end_stream=True)
        tls.sendall(client.data_to_send())
        time.sleep(3)
        finished = 0
        while finished < 50 and (data := tls.recv(2**16)):
            for event in client.receive_data(data):
                finished += isinstance(event, h2.events.StreamEnded)
                if isinstance(event, h2.events.DataReceived):
                    client.acknowledge_received_data(event.flow_controlled_length, event.stream_id)
            tls.sendall(client.data_to_send())
        print(finished)
    """)
    assert finished == "50\n"


def test_one_client_keeps_few_idle_origins(fence):
    fence.allow("a.test")
    descriptors = Path(f"/proc/{fence.laptop.host_pid('agent')}/fd")
    before = len(list(descriptors.iterdir()))
    with fence.spawn("""python3 -c 'if 1:
        import http.client
        proxy = http.client.HTTPConnection("127.0.0.53", 3128)
        for n in range(100):
            proxy.request("GET", f"http://n{n}.a.test/")
            assert proxy.getresponse().read().startswith(b"{")
        input("done")'
    """) as client:
        assert next_output(client) == "done"
        assert len(list(descriptors.iterdir())) < before + 30


def test_a_handshake_with_no_request_is_logged(fence):
    fence.allow("a.test GET")
    fence.python("""
        import http.client
        http.client.HTTPSConnection("data.a.test").connect()
    """)
    [record] = wait_until(fence.news, "the record")
    assert (record["domain"], record["reason"]) == (
        "data.a.test",
        "allowed by `a.test GET` (test), but it carried no request",
    )


def test_a_protocol_whose_server_speaks_first_is_told_of_tcp_rules(fence):
    fence.allow("db.test:3306")
    assert fence.run("cat < /dev/tcp/db.test/3306") == ""
    assert fence.reasons() == ["the client waits for the server, so it needs `tcp db.test:3306`"]
