import asyncio
import socket

from host_agent.guest.link import GuestReply


def test_a_signal_that_crosses_the_exit_leaves_the_exit_code():
    ours, guest = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    with ours:
        conversation = GuestReply(ours)
        conversation.tell({"signal": 2})
        with guest:
            guest.send(b'{"exit": 3}')
        assert asyncio.run(conversation.answer()) == ({"exit": 3}, None)
