"""paramiko pays by the packet and by the system call, so a link is set up to need few of each."""

import socket
from typing import Any

import paramiko

_PACKET_BYTES = 128 * 1024
_READ_BYTES = 512 * 1024
_HANDSHAKE_SECONDS = 60


class _ReadingAhead:
    """paramiko would make four system calls for each packet, and wake the reader's thread at every one."""

    def __init__(self, connection: socket.socket) -> None:
        self._connection = connection
        self._buffer = memoryview(bytearray(_READ_BYTES))
        self._held = self._buffer[:0]
        self.reads = 0

    def __getattr__(self, name: str) -> Any:
        return getattr(self._connection, name)

    def recv(self, size: int) -> bytes:
        if not self._held:
            self._held = self._buffer[: self._connection.recv_into(self._buffer)]
            self.reads += 1
        data, self._held = bytes(self._held[:size]), self._held[size:]
        return data


def reads_on(transport: paramiko.Transport) -> int:
    """Grows whenever anything arrives, except through a ProxyCommand."""
    return getattr(transport.sock, "reads", 0)


def fast_transport(connection: Any, **options: Any) -> paramiko.Transport:
    if isinstance(connection, socket.socket):  # and not a ProxyCommand
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        connection = _ReadingAhead(connection)
    transport = paramiko.Transport(connection, default_max_packet_size=_PACKET_BYTES, **options)
    transport.handshake_timeout = _HANDSHAKE_SECONDS  # `connect` has no argument for it
    security = transport.get_security_options()
    # The others take a second pass for their MAC.
    security.ciphers = sorted(security.ciphers, key=lambda name: "gcm" not in name)
    return transport
