import asyncio
import socket
import struct
from ipaddress import ip_address
from types import SimpleNamespace
from unittest.mock import AsyncMock, Mock

import pytest

from host_agent.api.base import Frame
from host_agent.api.sandbox import GetConnection
from host_agent.guest.descriptor_link import SharedSocket
from host_agent.ports.service import attach_ports, servers_in


def line(address, port, state="0A"):
    field = "".join(f"{word:08X}" for (word,) in struct.iter_unpack("=I", ip_address(address).packed))
    return f"   0: {field}:{port:04X} 00000000:0000 {state} 00000000:00000000 00:00000000\n".encode()


@pytest.mark.parametrize(
    ("table", "servers"),
    [
        (line("0.0.0.0", 3000), {3000: "127.0.0.1"}),
        (line("::", 3000), {3000: "::1"}),
        (line("::ffff:127.0.0.1", 8080), {8080: "127.0.0.1"}),
        (line("127.0.0.2", 9) + line("::1", 80), {9: "127.0.0.2", 80: "::1"}),
        (line("127.0.0.1", 3000, state="01"), {}),
        (line("0.0.0.0", 80) + line("0.0.0.0", 443) + line("127.0.0.53", 3128), {}),
        (line("127.77.1.2", 5432), {}),
        (line("127.77.1.2", 5432) + line("127.0.0.1", 5432), {5432: "127.0.0.1"}),
        (line("10.0.0.1", 22) + line("127.0.0.1", 0) + b"\xff: nonsense 0A \n", {}),
    ],
)
def test_only_the_users_servers_are_found(table, servers):
    assert servers_in(table) == servers


def test_the_list_is_bounded():
    assert len(servers_in(b"".join(line("::1", port) for port in range(1, 2000)))) == 256


def test_bytes_count_as_use_and_a_silent_connection_does_not():
    async def scenario():
        handed, server = socket.socketpair()
        guest = SimpleNamespace(dial=AsyncMock(return_value=SharedSocket(handed)))
        sandbox = SimpleNamespace(guest=guest, control=Mock(), busy_checks=[])
        attach_ports(sandbox)
        [in_use], connect = sandbox.busy_checks, sandbox.control.handle.call_args.args[1]
        replies, frames = asyncio.Queue(), asyncio.Queue()
        caller = SimpleNamespace(reply=replies.put, receive=frames.get, send=AsyncMock())
        connection = asyncio.create_task(connect(GetConnection(to=3000), caller))
        assert (await replies.get()).listening
        assert not in_use()
        frames.put_nowait((Frame.STDIN, b"hello"))
        assert await asyncio.to_thread(server.recv, 5) == b"hello"
        assert in_use()
        server.close()
        frames.put_nowait((Frame.STDIN, b""))
        await connection

    asyncio.run(scenario())
