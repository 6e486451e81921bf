import contextlib
import signal
import socket
import threading

import pytest

from host_agent.api import base
from host_agent.api.base import Call, Done, Frame
from host_agent.api.sandbox import Exec, GetStatus, Status
from host_agent.util.pidfile import signal_and_wait
from sandcastle.base.errors import SandcastleError, UnreachableError
from sandcastle.client.channel import Channel
from sandcastle.client.control import Control
from tests.lab.fence import Fence
from tests.lab.laptop import Laptop


@pytest.fixture(scope="module")
def fence(sealed_world, tmp_path_factory):
    laptop = Laptop(tmp_path_factory.mktemp("control"), sealed_world)
    laptop.start("box")
    yield Fence(laptop)
    laptop.clean_up()


def test_a_call_without_the_token_gets_no_answer(fence):
    channel = Channel(socket.create_connection((base.CONTROL_ADDRESS, fence.laptop.records()[0]["port"])))
    channel.send(Frame.MESSAGE, b"nonce")
    channel.receive()
    with pytest.raises(UnreachableError):
        channel.send(Frame.MESSAGE, b"a guess")
        channel.send(Frame.MESSAGE, b'{"version": 1, "call": "GetStatus", "body": {}}')
        channel.receive()


def test_a_stranger_at_the_port_never_sees_the_token(fence):
    heard = []

    def imitate():
        connection, _ = listener.accept()
        connection.sendall(base.pack(Frame.MESSAGE, bytes(32)))
        heard.append(connection.makefile("rb").read())

    with socket.create_server((base.CONTROL_ADDRESS, 0)) as listener:
        (stranger := threading.Thread(target=imitate)).start()
        with pytest.raises(UnreachableError, match="Another program"):
            Control(fence.control.host, listener.getsockname()[1], "the-token").call(GetStatus(), Done)
        stranger.join()
    assert len(heard[0]) == base.HEADER.size + 16  # the nonce alone


def test_an_unknown_policy_field_is_refused_and_not_ignored(fence):
    class Configure(Call):
        settings: dict

    with pytest.raises(SandcastleError, match=r"does not understand `settings\.deny_mondays`"):
        fence.control.call(Configure(settings={"deny_mondays": True}), Done)


def test_another_version_is_told_how_to_go_on(fence, monkeypatch):
    monkeypatch.setattr(base, "VERSION", 99)
    with pytest.raises(SandcastleError, match="`sc stop`, then `sc start`"):
        fence.control.call(GetStatus(), Done)


def test_calls_in_a_row_share_a_connection_until_it_dies(fence, monkeypatch):
    [record], dialled, dial = fence.laptop.records(), [], fence.control.host.dial
    monkeypatch.setattr(fence.control.host, "dial", lambda *at: dialled.append(at) or dial(*at))
    monkeypatch.setattr("sandcastle.client.control._REUSE_SECONDS", 600)
    control = Control(fence.control.host, record["port"], record["token"])
    assert control.call(GetStatus(), Status).configured and control.call(GetStatus(), Status).configured
    assert control.run("cat", stdin=b"the third") == b"the third"
    assert len(dialled) == 1

    control.call(GetStatus(), Status)
    signal_and_wait(fence.laptop.host_pid("agent"), signal.SIGKILL, None)
    assert control.call(GetStatus(), Status).configured
    assert len(dialled) == 3


def test_a_commands_input_is_never_read_as_a_call(fence):
    with contextlib.closing(fence.control.open(Exec(argv=["true"]))) as channel:
        assert channel.receive() == (Frame.MESSAGE, b'{"code":0}')
        channel.send(Frame.MESSAGE, b'{"version": 1, "call": "GetStatus", "body": {}}')
        channel.socket.shutdown(socket.SHUT_WR)
        with pytest.raises(UnreachableError):
            channel.receive()
