import asyncio
import socket

from host_agent.guest.descriptor_link import ReplySocket, SharedSocket


def test_a_signal_that_crosses_the_exit_leaves_the_exit_code():
    ours, guest = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    with ours:
        replies = ReplySocket(ours)
        replies.send({"signal": 2})
        with guest:
            guest.send(b'{"exit": 3}')
        assert asyncio.run(replies.receive()) == ({"exit": 3}, None)


def test_a_socket_that_was_made_to_block_does_not_hold_up_the_loop():
    async def scenario():
        handed, server = socket.socketpair()
        inner = SharedSocket(handed)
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
