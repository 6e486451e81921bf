"""Answers the control API's calls about ports."""

import asyncio
import math
import threading
import time
from ipaddress import ip_address

from host_agent.api.base import Done
from host_agent.api.launch import HOME
from host_agent.api.ports import Connected, Destination, GetConnection, ListPorts, Ports
from host_agent.api.wire import Frame
from host_agent.control import Caller
from host_agent.errors import HostError
from host_agent.ports.discovery import find_servers, is_gateway
from host_agent.ports.inner_socket import InnerSocket
from host_agent.running_sandbox import RunningSandbox

EDITOR_SOCKET = f"{HOME}/.sandcastle-editor.sock"

_MAX_CONNECTIONS = 1000
_RECENT_SECONDS = 5


class Switchboard:
    def __init__(self, sandbox: RunningSandbox) -> None:
        self._sandbox = sandbox
        self._lines = threading.Semaphore(_MAX_CONNECTIONS)
        self._last_traffic = -math.inf

    def in_use(self) -> bool:
        """Bytes count. A connection that a forgotten tab merely holds open does not."""
        return time.monotonic() - self._last_traffic < _RECENT_SECONDS

    async def list_ports(self, call: ListPorts, caller: Caller) -> Ports:
        return Ports(ports=list(await find_servers(self._sandbox.processes)))

    async def connect(self, call: GetConnection, caller: Caller) -> Connected | Done:
        if not (inner := await self._dial(call.to)):
            return Connected(listening=False)
        if not self._lines.acquire(blocking=False):
            inner.close()
            raise HostError(f"{_MAX_CONNECTIONS} connections to the sandbox's ports are open already.")
        try:
            await caller.reply(Connected(listening=True))
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(self._carry_in(caller, inner))
                tasks.create_task(self._carry_out(inner, caller))
        finally:
            inner.close(then=self._lines.release)
        return Done()

    async def _dial(self, to: Destination) -> InnerSocket | None:
        guest = self._sandbox.guest
        if to == "editor":
            return await InnerSocket.dial(guest, EDITOR_SOCKET, None)
        for usual in ("127.0.0.1", "::1"):
            if not is_gateway(ip_address(usual), to) and (inner := await InnerSocket.dial(guest, usual, to)):
                return inner
        address = (await find_servers(self._sandbox.processes)).get(to)
        return await InnerSocket.dial(guest, address, to) if address else None

    async def _carry_in(self, caller: Caller, inner: InnerSocket) -> None:
        while data := (await caller.receive())[1]:
            self._last_traffic = time.monotonic()
            await inner.write(data)
        inner.end_writing()

    async def _carry_out(self, inner: InnerSocket, caller: Caller) -> None:
        while data := await inner.read():
            self._last_traffic = time.monotonic()
            await caller.send(Frame.STDOUT, data)
            await asyncio.sleep(0)  # a flood must not starve the rest of the loop
        await caller.send(Frame.STDOUT)


def attach_ports(sandbox: RunningSandbox) -> None:
    switchboard = Switchboard(sandbox)
    sandbox.control.handle(ListPorts, switchboard.list_ports)
    sandbox.control.handle(GetConnection, switchboard.connect)
    sandbox.busy_checks.append(switchboard.in_use)
