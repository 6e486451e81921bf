"""The client of one host agent's control API. `host_agent/api/wire.py` describes the protocol."""

import contextlib
import hmac
import json
import os
from collections.abc import Iterable, Iterator

from host_agent.api import wire
from host_agent.api.base import Call, Reply
from host_agent.api.commands import Exec
from host_agent.api.launch import WORKSPACE
from host_agent.api.wire import Frame
from sandcastle.channel import Channel
from sandcastle.command import Command, checked_output
from sandcastle.errors import SandcastleError, UnreachableError
from sandcastle.hosts.base import Host

_HANDSHAKE_SECONDS = 20
_MAX_CAPTURED = 64 * 1024 * 1024


class Control:
    def __init__(self, host: Host, port: int, token: str) -> None:
        self.host = host
        self._port = port
        self._token = token

    def open(self, call: Call) -> Channel:
        """Make a call whose replies the caller reads, and whose channel it closes."""
        channel = Channel(self.host.dial(wire.CONTROL_ADDRESS, self._port))
        try:
            self._authenticate(channel)
            body = call.model_dump(mode="json", exclude_defaults=True)
            envelope = {"version": wire.VERSION, "call": type(call).__name__, "body": body}
            channel.send(Frame.MESSAGE, json.dumps(envelope).encode())
        except BaseException:
            channel.close()
            raise
        return channel

    def _authenticate(self, channel: Channel) -> None:
        nonce = os.urandom(16)
        channel.socket.settimeout(_HANDSHAKE_SECONDS)
        channel.send(Frame.MESSAGE, nonce)
        if not hmac.compare_digest(channel.receive()[1], wire.proof(self._token, nonce, self._port)):
            raise UnreachableError("Another program answers at the sandbox's port. Run `sc start`.")
        channel.socket.settimeout(None)
        channel.send(Frame.MESSAGE, self._token.encode())

    def call[R: Reply](self, call: Call, reply: type[R]) -> R:
        with contextlib.closing(self.open(call)) as channel:
            return reply.model_validate_json(channel.receive()[1])

    def stream[R: Reply](self, call: Call, reply: type[R]) -> Iterator[R]:
        """Each reply, for as long as the caller takes them."""
        with contextlib.closing(self.open(call)) as channel:
            while True:
                yield reply.model_validate_json(channel.receive()[1])

    def spawn(self, command: Exec) -> Command:
        return Command(self.open(command))

    def output(
        self, *argv: str, stdin: bytes | Iterable[bytes] = b"", cwd: str = WORKSPACE
    ) -> Iterator[bytes]:
        """Stream the stdout of one of sandcastle's own commands in the sandbox. Raises if it fails."""
        command = self.spawn(Exec(argv=list(argv), cwd=cwd, login=False))
        command.feed(stdin)
        return checked_output(command, f"`{argv[0]}` failed in the sandbox")

    def run(self, *argv: str, stdin: bytes | Iterable[bytes] = b"", cwd: str = WORKSPACE) -> bytes:
        """As `output`, collected. What comes back is the sandbox's word, and may be anything."""
        collected = bytearray()
        for data in self.output(*argv, stdin=stdin, cwd=cwd):
            collected += data
            if len(collected) > _MAX_CAPTURED:
                raise SandcastleError(f"`{argv[0]}` wrote more than 64 MB in the sandbox.")
        return bytes(collected)
