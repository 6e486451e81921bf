"""Speaks to one stdio server's process on behalf of any number of clients."""

import asyncio
import contextlib
import itertools
import json
from typing import Any

from host_agent.gateway.limits import INSPECTED_BODY_BYTES, MB
from host_agent.guest.processes import Process
from host_agent.policy.mcp.messages import Message
from host_agent.policy.mcp.replies import METHOD_NOT_FOUND, error
from host_agent.util.errors import HostError

_VERSION = "2025-11-25"
_UNREAD_BYTES = 32 * MB


class StdioLink:
    def __init__(self, process: Process) -> None:
        self._process = process
        self._numbers = itertools.count(1)
        self._waiting: dict[int, asyncio.Future[Message | None]] = {}
        self._outbox: asyncio.Queue[bytes] = asyncio.Queue()
        self._unread = 0
        self.ended = False
        self.initialize_result: Message = {}
        """The server's answer to `initialize`."""

    async def initialize(self) -> None:
        client = {"name": "sandcastle", "version": "1"}
        offer = {"protocolVersion": _VERSION, "capabilities": {}, "clientInfo": client}
        answer = await self.ask("initialize", offer)
        if not isinstance(answer.get("result"), dict):
            raise HostError(f"It refused `initialize`: {json.dumps(answer.get('error'))[:300]}")
        self.initialize_result = answer["result"]
        self._send({"method": "notifications/initialized"})

    async def ask(self, method: str, params: Message) -> Message:
        if self._unread > _UNREAD_BYTES:
            raise HostError("It is not reading its input.")
        number = next(self._numbers)
        self._waiting[number] = asyncio.get_running_loop().create_future()
        try:
            self._send({"id": number, "method": method, "params": params})
            if self.ended or (answer := await self._waiting[number]) is None:
                raise HostError("It ended without answering.")
            return answer
        except asyncio.CancelledError:
            self._send({"method": "notifications/cancelled", "params": {"requestId": number}})
            raise
        finally:
            del self._waiting[number]

    def _send(self, message: Message) -> None:
        """Queued whole, so that a client that leaves cannot leave half a line."""
        line = json.dumps({"jsonrpc": "2.0"} | message).encode() + b"\n"
        self._unread += len(line)
        self._outbox.put_nowait(line)

    async def _write(self) -> None:
        while True:
            line = await self._outbox.get()
            await self._process.write(line)
            self._unread -= len(line)

    async def serve(self) -> None:
        """Returns when the server's output ends."""
        writing, held = asyncio.create_task(self._write()), bytearray()
        try:
            async with contextlib.aclosing(self._process.output(self._process.stdout)) as chunks:
                async for chunk in chunks:
                    *ends, rest = chunk.split(b"\n")
                    for end in ends:
                        with contextlib.suppress(ValueError, RecursionError):  # servers print banners
                            self._receive(json.loads(held + end))
                        held.clear()
                    held += rest
                    if len(held) > INSPECTED_BODY_BYTES:
                        raise HostError(f"It sent a message of over {INSPECTED_BODY_BYTES // MB} MB.")
        finally:
            self.ended = True
            for waiting in self._waiting.values():
                if not waiting.done():
                    waiting.set_result(None)
            writing.cancel()
            await asyncio.wait([writing])

    def _receive(self, message: Any) -> None:
        match message:
            case {"method": method, "id": identity} if self._unread <= _UNREAD_BYTES:
                refusal = error(identity, METHOD_NOT_FOUND, "sandcastle passes no request on to the agent.")
                self._send({"id": identity, "result": {}} if method == "ping" else refusal)
            case {"id": int(number)} if "method" not in message and number in self._waiting:
                if not self._waiting[number].done():
                    self._waiting[number].set_result(message)
