"""Carries a `tunnel` or `tcp` connection, unread and with no secret."""

import asyncio
import contextlib

from host_agent.gateway import limits
from host_agent.gateway.checkpoint import Checkpoint, Passage
from host_agent.policy.decision import Decision

type Stream = tuple[asyncio.StreamReader, asyncio.StreamWriter]


async def relay(checkpoint: Checkpoint, domain: str, port: int, client: Stream, already_read: bytes) -> None:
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

    def cut() -> None:
        client[1].transport.abort()
        task.cancel()

    with checkpoint.passing(Passage(domain, decide, upstream, cut)):
        try:
            origin = await upstream.dial(domain, port)
        except OSError as error:
            checkpoint.note_refusal(domain, str(error), port=port, call=record)
            return
        try:
            origin[1].write(already_read)
            with contextlib.suppress(ExceptionGroup):  # either side may reset
                async with asyncio.TaskGroup() as tasks:
                    tasks.create_task(_pump(client[0], origin[1]))
                    tasks.create_task(_pump(origin[0], client[1]))
        except asyncio.CancelledError:
            origin[1].transport.abort()
            raise
        finally:
            origin[1].close()


async def _pump(source: asyncio.StreamReader, sink: asyncio.StreamWriter) -> None:
    while data := await source.read(limits.READ_BYTES):
        sink.write(data)
        await sink.drain()
    sink.write_eof()
