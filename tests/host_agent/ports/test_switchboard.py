import asyncio
import socket
from types import SimpleNamespace
from unittest.mock import AsyncMock, Mock

from host_agent.api.ports import GetConnection
from host_agent.api.wire import Frame
from host_agent.ports.switchboard import attach_ports


def test_bytes_count_as_use_and_a_silent_connection_does_not():
    async def scenario():
        handed, server = socket.socketpair()
        handed.bind("")  # a name, as a connected TCP socket has
        guest = SimpleNamespace(ask=AsyncMock(return_value=(Mock(), {}, handed.detach())))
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
