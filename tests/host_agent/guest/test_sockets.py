import asyncio
import socket

from host_agent.guest.sockets import InnerSocket


def test_a_socket_that_was_made_to_block_does_not_hold_up_the_loop():
    async def scenario():
        handed, server = socket.socketpair()
        inner = InnerSocket(handed)
        reading, writing = asyncio.create_task(inner.read()), asyncio.create_task(inner.write(bytes(2**24)))
        await asyncio.sleep(0)
        assert handed.getblocking()
        assert not reading.done() and not writing.done()
        server.sendall(b"reply")
        assert await reading == b"reply"
        server.close()
        await writing
        inner.close()

    asyncio.run(scenario())
