"""A third runtime: bubblewrap's confinement, with a guest link of its own that marks every command."""

from host_agent.guest.link import GuestLink
from host_agent.runtimes.bubblewrap import Bubblewrap


class ToyLink(GuestLink):
    """Has only the interface's methods, so a caller that needs more than those fails."""

    def __init__(self, inner):
        self._inner = inner
        self.lost = inner.lost

    async def spawn(self, argv, env, cwd, stdio):
        return await self._inner.spawn(argv, env | {"LINK": "toy"}, cwd, stdio)

    async def listen_tcp(self, address, handler):
        await self._inner.listen_tcp(address, handler)

    async def listen_udp(self, address, handler):
        await self._inner.listen_udp(address, handler)

    async def unlisten_tcp(self, address):
        await self._inner.unlisten_tcp(address)

    def stop_listening(self):
        self._inner.stop_listening()

    async def dial(self, host, port):
        return await self._inner.dial(host, port)

    async def shut_down(self, timeout):
        await self._inner.shut_down(timeout)


class Toy(Bubblewrap):
    async def open_link(self):
        return ToyLink(await super().open_link())
