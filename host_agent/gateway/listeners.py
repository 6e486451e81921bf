"""The sockets inside the sandbox at which the gateway answers."""

import asyncio
import contextlib
import errno
import select
import socket
import threading
import time
from collections.abc import Callable, Iterable

from host_agent.gateway import limits
from host_agent.gateway.dns import NameTable, answer_query
from host_agent.guest.link import GuestLink
from host_agent.policy.decision import WEB_PORTS
from host_agent.store.layout import GATEWAY_ADDRESS
from host_agent.util.descriptors import readable
from host_agent.util.errors import HostError

PROXY_PORT = 3128
_NO_LINGER = bytes(8)

_PROXY = f"http://{GATEWAY_ADDRESS}:{PROXY_PORT}"
_DIRECT = "localhost,.localhost,127.0.0.1,0.0.0.0,::1"
_PROXY_SETTINGS = {"http_proxy": _PROXY, "https_proxy": _PROXY, "no_proxy": _DIRECT}
VARIABLES = _PROXY_SETTINGS | {name.upper(): value for name, value in _PROXY_SETTINGS.items()}


class Listeners:
    def __init__(
        self,
        guest: GuestLink,
        extra_ports: Callable[[str], set[int]],
        arrive: Callable[[socket.socket], None],
    ) -> None:
        self.names = NameTable()
        self._guest = guest
        self._extra_ports = extra_ports
        self._arrive = arrive
        self._extra: dict[tuple[str, int], socket.socket] = {}
        self._changing = asyncio.Lock()
        self._fixed: list[socket.socket] = []
        self._dns: asyncio.Task[None] | None = None

    async def open(self) -> None:
        for place in ((GATEWAY_ADDRESS, PROXY_PORT), *(("0.0.0.0", port) for port in WEB_PORTS)):
            self._fixed.append(await self._guest.listen(*place))
            self._accept_from(self._fixed[-1])
        self._dns = asyncio.create_task(
            self._serve_dns(await self._guest.listen(GATEWAY_ADDRESS, 53, udp=True))
        )

    def close(self) -> None:
        """Each listener's thread then closes it, and ends."""
        for listener in (*self._fixed, *self._extra.values()):
            with contextlib.suppress(OSError):
                listener.shutdown(socket.SHUT_RDWR)
        if self._dns:
            self._dns.cancel()

    async def follow_policy(self, named: Iterable[str]) -> None:
        """Open and close the listeners for rules with ports. `named` are the domains in those rules."""
        for name in named:
            self.names.address_of(name)
        async with self._changing:
            known = self.names.known().items()
            wanted = {(address, port) for address, name in known for port in self._extra_ports(name)}
            for place in self._extra.keys() - wanted:
                with contextlib.suppress(OSError):
                    self._extra.pop(place).shutdown(socket.SHUT_RDWR)
                with contextlib.suppress(HostError):
                    await self._guest.unlisten(*place)
            await self._listen(wanted)

    async def _listen(self, places: set[tuple[str, int]]) -> None:
        for place in places - self._extra.keys():
            # A server in the sandbox may hold the port on every address. The proxy still carries it then.
            with contextlib.suppress(HostError):
                if len(self._extra) < limits.EXTRA_LISTENERS:
                    self._extra[place] = await self._guest.listen(*place)
                    self._accept_from(self._extra[place])

    async def _address_of(self, name: str) -> str:
        address = self.names.address_of(name)
        if ports := self._extra_ports(name):
            async with self._changing:
                await self._listen({(address, port) for port in ports})
        return address

    async def _serve_dns(self, server: socket.socket) -> None:
        while True:
            await readable(server.fileno())
            with contextlib.suppress(Exception):  # a malformed query gets no answer
                packet, client = server.recvfrom(1024, socket.MSG_DONTWAIT)
                server.sendto(await answer_query(packet, self._address_of), socket.MSG_DONTWAIT, client)

    def _accept_from(self, listener: socket.socket) -> None:
        """On a thread, since the sandbox shares the listener and can make `accept` block."""
        loop = asyncio.get_running_loop()
        undelivered = threading.Semaphore(64)

        def deliver(connection: socket.socket) -> None:
            undelivered.release()
            self._arrive(connection)

        def accept() -> None:
            poll = select.poll()
            poll.register(listener, select.POLLIN)
            with listener:
                while poll.poll():
                    try:
                        connection, _ = listener.accept()
                    except OSError as error:
                        if error.errno == errno.EINVAL:  # shut down
                            return
                        time.sleep(0.05)
                    else:
                        # Inherited from the listener, where the sandbox could set it to make `close` block.
                        connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, _NO_LINGER)
                        undelivered.acquire()
                        loop.call_soon_threadsafe(deliver, connection)

        threading.Thread(target=accept, daemon=True).start()
