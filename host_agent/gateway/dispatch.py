"""Finds out where a new connection is going, and hands it to the relay or to mitmproxy."""

import asyncio
import contextlib
import logging
import re
import socket
from collections.abc import Callable

from mitmproxy.net.http.http1 import assemble_response

from host_agent.audit.log import LogUnavailableError
from host_agent.gateway import limits
from host_agent.gateway.enforcer import Enforcer
from host_agent.gateway.exchange import RefusalError, plain_refusal
from host_agent.gateway.listeners import PROXY_PORT
from host_agent.gateway.mitm.connection import InspectedConnection
from host_agent.gateway.mitm.tls import Tls, server_name
from host_agent.gateway.relay import relay
from host_agent.gateway.validation import Destination
from host_agent.policy import addresses
from host_agent.policy.decision import WEB_PORTS
from host_agent.store.layout import GATEWAY_ADDRESS

_CLIENT_FIRST_SECONDS = 5
_TLS_HANDSHAKE = b"\x16"
_CONNECT = re.compile(rb"CONNECT (\S+) HTTP/1\.[01]\r?\n")
_END_OF_HEAD = re.compile(rb"\r?\n\r?\n")


class Dispatcher:
    def __init__(self, enforcer: Enforcer, tls: Tls, name_at: Callable[[str], str | None]) -> None:
        self._enforcer = enforcer
        self._tls = tls
        self._name_at = name_at
        self._tasks: set[asyncio.Task[None]] = set()

    def accept(self, connection: socket.socket, destination: tuple[str, int]) -> None:
        if len(self._tasks) >= limits.CONNECTIONS:
            connection.close()
            self._enforcer.note_refusal(None, f"{limits.CONNECTIONS} connections are already open")
            return
        task = asyncio.create_task(self._serve(connection, *destination))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def _serve(self, connection: socket.socket, address: str, port: int) -> None:
        connection.setblocking(False)
        client = _Connection(self._enforcer, self._tls, connection)
        with connection:
            try:
                if (address, port) == (GATEWAY_ADDRESS, PROXY_PORT):
                    await client.through_proxy()
                else:
                    await client.dispatch(self._name_at(address), port)
            except RefusalError as refusal:
                self._enforcer.note_refusal(client.domain, refusal.decision.reason, port=client.port)
            except (OSError, LogUnavailableError):
                pass
            except Exception:
                logging.exception("Closing a connection after an internal error")
                self._enforcer.note_refusal(client.domain, "the gateway had an internal error")


class _Connection:
    def __init__(self, enforcer: Enforcer, tls: Tls, client: socket.socket) -> None:
        self._enforcer = enforcer
        self._tls = tls
        self._client = client
        self._loop = asyncio.get_running_loop()
        self._first_bytes = b""
        self.domain: str | None = None
        self.port: int | None = None

    async def _read_until(self, enough: Callable[[bytes], object]) -> None:
        async with asyncio.timeout(limits.FIRST_BYTES_SECONDS):
            while not enough(self._first_bytes):
                if len(self._first_bytes) > limits.HEADER_BYTES:
                    raise RefusalError(f"the greeting is over {limits.HEADER_BYTES // 1024} KB")
                if not (data := await self._loop.sock_recv(self._client, limits.HEADER_BYTES)):
                    raise ConnectionError
                self._first_bytes += data

    async def _send(self, reply: bytes) -> None:
        with contextlib.suppress(OSError):  # what it asked for is logged even if it has left
            await self._loop.sock_sendall(self._client, reply)

    async def through_proxy(self) -> None:
        await self._read_until(lambda data: len(data) >= len(b"CONNECT "))
        if not self._first_bytes.startswith(b"CONNECT "):
            await self._inspect(Destination(None, None))
            return
        await self._read_until(_END_OF_HEAD.search)
        match = _CONNECT.match(self._first_bytes)
        self._first_bytes = _END_OF_HEAD.split(self._first_bytes, maxsplit=1)[1]
        try:
            domain, port = addresses.split_authority(match[1].decode("ascii") if match else "")
        except ValueError:
            refusal = RefusalError("CONNECT does not name a valid DNS name", 400)
            await self._send(assemble_response(plain_refusal(refusal.decision, refusal.status)))
            raise refusal from None
        port = port or 443
        # On the web's ports the refusal comes inside TLS, where clients show its text.
        decision = self._enforcer.policy.decide_connection(domain, port)
        asks = self._enforcer.approvals.would_hold(decision) or port in self._enforcer.policy.extra_ports(
            domain
        )
        if port not in WEB_PORTS and decision.verdict == "deny" and not asks:
            await self._send(assemble_response(plain_refusal(decision)))
            self._enforcer.audit.record("connection", domain, decision, port=port)
            return
        await self._send(b"HTTP/1.1 200 Connection established\r\n\r\n")
        await self.dispatch(domain, port)

    async def dispatch(self, domain: str | None, port: int) -> None:
        """`domain` is None where the client dialled an address that our DNS did not give out."""
        self.domain, self.port = domain, port
        if domain and self._opaque(domain, port) == "tcp":
            await relay(self._enforcer, domain, port, self._client, self._first_bytes)
            return
        try:
            async with asyncio.timeout(None if port in WEB_PORTS else _CLIENT_FIRST_SECONDS):
                await self._read_until(len)
        except TimeoutError:
            if port in WEB_PORTS:  # browsers connect ahead of need
                raise
            raise RefusalError(
                f"the client waits for the server, so it needs `tcp {domain}:{port}`"
            ) from None
        if not self._first_bytes.startswith(_TLS_HANDSHAKE):
            await self._inspect(Destination(domain, port))
            return
        await self._read_until(lambda data: server_name(data) is not None)
        named = server_name(self._first_bytes)
        domain = self.domain = domain or named
        if not domain:
            raise RefusalError("the TLS handshake names no server")
        if named and named != domain:
            conflict = f"the connection is to {domain}, but its TLS handshake names {named}"
            await self._inspect(Destination(named, port, tls=True, conflict=conflict))
        elif self._opaque(domain, port):
            if not named and not addresses.is_address(domain):
                raise RefusalError("a tunnel is checked by name, and the TLS handshake names no server")
            await relay(self._enforcer, domain, port, self._client, self._first_bytes)
        else:
            await self._inspect(Destination(domain, port, tls=True))

    def _opaque(self, domain: str, port: int) -> str | None:
        rule = self._enforcer.policy.opaque_rule(domain, port)
        return rule.action if rule else None

    async def _inspect(self, destination: Destination) -> None:
        reader, writer = await asyncio.open_connection(sock=socket.socket(fileno=self._client.detach()))
        with contextlib.closing(writer):
            await InspectedConnection(
                self._enforcer, self._tls, destination, (reader, writer), self._first_bytes
            ).serve()
