"""How the gateway knows the ports that sandcastle has opened on this machine's loopback.

Whoever listens also holds an abstract Unix socket named for the port. Such a name has the same scope as
loopback itself, whichever user holds it, and is gone when its holder dies.
"""

import socket


def _name(port: int) -> str:
    return f"\0sandcastle-listener-{port}"


def announce(port: int) -> socket.socket:
    """Marks the port for as long as the returned socket is open. Linux only, as hosts are."""
    mark = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
    try:
        mark.bind(_name(port))
    except OSError:
        mark.close()
        raise
    return mark


def is_announced(port: int) -> bool:
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as probe:
        try:
            probe.connect(_name(port))
        except ConnectionRefusedError:
            return False
    return True
