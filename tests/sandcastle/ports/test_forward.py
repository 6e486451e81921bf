import json
import signal
import socket

import pytest

from sandcastle.base.errors import SandcastleError
from sandcastle.ports.forward import parse_forward
from tests.lab.ports import forwarding, listeners, run_server, send


@pytest.mark.parametrize(("text", "ports"), [("5432", (5432, 5432)), (" 80:8080 ", (80, 8080))])
def test_a_forward_is_a_port_or_two(text, ports):
    assert parse_forward(text) == ports


@pytest.mark.parametrize(
    "text", ["", "0", "65536", "1:", ":1", "1:2:3", "0.0.0.0:80", "http", "٣", "9" * 5000]
)
def test_anything_else_is_refused(text):
    with pytest.raises(SandcastleError, match="5432:15432"):
        parse_forward(text)


def test_a_forward_is_on_loopback_alone_until_it_is_interrupted(pair):
    with forwarding(pair, "two", "3000") as forward:
        assert listeners(3000).keys() == {"127.0.0.1:3000", "[::1]:3000"}
        for via in ("127.0.0.1", "::1"):
            assert json.load(send("http://localhost:3000", via=via))["sandbox"] == "two"
        still_open = send("http://localhost:3000", "/events")
        assert still_open.readline() == b"data: first\n"
        forward.send_signal(signal.SIGINT)
        assert (forward.wait(), forward.stderr.read()) == (0, "Ctrl-C ends it.\n")
    assert not listeners(3000)


def test_a_server_may_speak_first_and_last(pair):
    script = "c = __import__('socket').create_server(('', 5432)).accept()[0]; c.send(b'hi '); "
    run_server(pair, "two", f"""python3 -c "{script}c.sendall(c.makefile('rb').read())" """, 5432)
    with forwarding(pair, "two", "5432:15432") as forward:
        with socket.create_connection(("127.0.0.1", 15432)) as client:
            assert client.recv(3) == b"hi "
            client.sendall(bytes(range(256)) * 4000)
            client.shutdown(socket.SHUT_WR)
            assert client.makefile("rb").read() == bytes(range(256)) * 4000
        with socket.create_connection(("127.0.0.1", 15432)) as client:
            assert client.recv(1) == b""
        assert forward.stderr.readline() == "Ctrl-C ends it.\n"
        assert forward.stderr.readline() == "Nothing is listening on port 5432 in two.\n"


@pytest.mark.parametrize(("address", "family"), [("0.0.0.0", socket.AF_INET), ("::1", socket.AF_INET6)])
def test_a_taken_port_is_refused_with_another_to_try(pair, address, family):
    with socket.create_server((address, 5500), family=family):
        message = pair.refused("forward", "-s", "two", "3000:5500")
    assert message == "sc: Port 5500 is taken on this machine. Pick another: sc forward 3000:15500\n"
