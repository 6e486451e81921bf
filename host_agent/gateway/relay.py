"""Carries a `tunnel` or `tcp` connection, unread and with no secret."""

import asyncio
import contextlib
import os
import socket

from host_agent.descriptors import readable, writable
from host_agent.gateway import limits
from host_agent.gateway.checkpoint import Checkpoint, Passage
from host_agent.policy.decision import Decision


async def relay(
    checkpoint: Checkpoint, domain: str, port: int, client: socket.socket, already_read: bytes
) -> None:
    rule = checkpoint.policy.opaque_rule(domain, port)
    assert rule
    kind = rule.action

    def decide() -> Decision:
        now = checkpoint.policy.opaque_rule(domain, port)
        if not now or now.action not in (kind, "tcp"):
            return Decision("deny", f"no {kind} rule covers {domain}:{port}")
        return checkpoint.policy.decide_connection(domain, port)

    decision = await checkpoint.settle(domain, f"{kind} to port {port}", port, decide, port=port)
    record = checkpoint.audit.record(kind, domain, decision, port=port)
    if decision.verdict != "allow":
        return
    upstream, task = checkpoint.new_upstream(), asyncio.current_task()
    assert task
    ends = [client]

    def cut() -> None:
        for end in ends:  # at once, since cancelling takes a few turns of the loop
            with contextlib.suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)
        task.cancel()

    with checkpoint.passing(Passage(domain, decide, upstream, cut)):
        try:
            origin = await upstream.dial(domain, port)
        except OSError as error:
            checkpoint.note_refusal(domain, str(error), port=port, call=record)
            return
        ends.append(origin)
        with origin, contextlib.suppress(ExceptionGroup):  # either side may reset
            await asyncio.get_running_loop().sock_sendall(origin, already_read)
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(_pump(client, origin))
                tasks.create_task(_pump(origin, client))


async def _pump(source: socket.socket, sink: socket.socket) -> None:
    """Through a pipe, so that the kernel moves the bytes and never copies them."""
    sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    outlet, inlet = os.pipe()
    try:
        while True:
            await readable(source.fileno())
            try:
                held = os.splice(source.fileno(), inlet, limits.READ_BYTES, flags=os.SPLICE_F_NONBLOCK)
            except BlockingIOError:
                continue
            if not held:
                break
            while held:
                try:
                    held -= os.splice(outlet, sink.fileno(), held, flags=os.SPLICE_F_NONBLOCK)
                except BlockingIOError:
                    await writable(sink.fileno())
    finally:
        os.close(outlet)
        os.close(inlet)
    sink.shutdown(socket.SHUT_WR)
