from host_agent.guest.link import GuestConnection, GuestLink


class InnerSocket:
    @staticmethod
    async def dial(guest: GuestLink, host: str, port: int | None) -> GuestConnection | None:
        return await guest.dial(host, port)
