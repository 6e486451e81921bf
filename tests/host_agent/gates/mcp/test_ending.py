import asyncio
import socket
import threading
from types import SimpleNamespace
from unittest.mock import MagicMock

import pytest

from host_agent.api.launch import Launch
from host_agent.api.mcp import Program
from host_agent.api.settings import Settings
from host_agent.gates.mcp.gate import McpGate
from host_agent.gates.mcp.server_layout import ServerLayout, destroy_servers, servers_on_disk
from host_agent.gates.mcp.stdio import StdioServer
from host_agent.gateway.listeners import Listeners
from host_agent.guest.descriptor_link import DescriptorLink
from host_agent.store.layout import Layout
from host_agent.util.errors import HostError


def test_a_stopped_server_is_not_started_by_a_late_message():
    started = []

    async def processes():
        started.append(True)
        raise HostError("No room.")

    async def ask_after_the_end():
        sandbox = SimpleNamespace(processes=processes, log=SimpleNamespace(note=lambda *_: None))
        server = StdioServer("notes", Program(command=["notes"]), sandbox)
        for _ in range(2):
            with pytest.raises(HostError, match="could not start"):
                await server.link()
        await server.end()
        with pytest.raises(HostError, match="was stopped"):
            await server.link()

    asyncio.run(ask_after_the_end())
    assert len(started) == 2


def test_a_servers_files_go_once_the_settings_are_known_to_lack_it(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    monkeypatch.setattr(Layout, "volatile", tmp_path / "volatile")
    layout, launch = Layout("0123456789ab"), Launch(name="box", token="made-up", runtime="bubblewrap")
    for name in ("notes", "wiki"):
        ServerLayout(layout, name).public.mkdir(parents=True)
    destroy_servers(layout, launch, sparing={"notes"})

    async def resume():
        sandbox = MagicMock(layout=layout, launch=launch, on_configure=[], on_open=[])
        sandbox.enforcer.settings = Settings()
        McpGate(sandbox)
        await sandbox.on_open[0]()
        assert servers_on_disk(layout) == {"notes"}
        await sandbox.on_configure[0]()
        assert not servers_on_disk(layout)

    asyncio.run(resume())


def test_a_closed_gateway_leaves_no_thread_or_task():
    class Link(DescriptorLink):
        async def _bind(self, address, kind):
            if kind == socket.SOCK_DGRAM:
                return socket.socket(type=kind)
            return socket.create_server(("127.0.0.1", 0))

    async def open_and_close():
        before = set(threading.enumerate())
        ours, guest = socket.socketpair()
        link = Link(ours)
        guest.close()
        await link.lost
        ours.close()
        entrances = Listeners(link, lambda _: {5432}, None)
        await entrances.open()
        await entrances.follow_policy(["db.test"])
        threads = set(threading.enumerate()) - before
        await asyncio.sleep(0)
        entrances.close()
        await asyncio.sleep(0)
        assert asyncio.all_tasks() == {asyncio.current_task()}
        for thread in threads:
            thread.join(10)
        assert [thread.is_alive() for thread in threads] == [False] * 4

    asyncio.run(open_and_close())
