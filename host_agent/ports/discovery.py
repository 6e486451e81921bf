"""Which of the user's servers are listening, by the sandbox's own word."""

import re
import struct
from ipaddress import IPv4Address, IPv6Address, ip_address

from host_agent.gateway.names import POOL
from host_agent.layout import GATEWAY_ADDRESS
from host_agent.policy.decision import WEB_PORTS
from host_agent.processes import Processes

_MAX_PORTS = 256
_LISTENING = re.compile(rb"^ *\d+: ([0-9A-F]{8}|[0-9A-F]{32}):([0-9A-F]{4}) \S+ 0A ", re.MULTILINE)


def _address(field: bytes) -> IPv4Address | IPv6Address:
    """The kernel prints each 32 bits of it as a number in the machine's own byte order."""
    words = [int(field[start : start + 8], 16) for start in range(0, len(field), 8)]
    address = ip_address(struct.pack(f"={len(words)}I", *words))
    return (isinstance(address, IPv6Address) and address.ipv4_mapped) or address


def is_gateway(address: IPv4Address | IPv6Address, port: int) -> bool:
    return address.version == 4 and (port in WEB_PORTS or str(address) == GATEWAY_ADDRESS or address in POOL)


def servers_in(table: bytes) -> dict[int, str]:
    """The address to dial for each port in lines of /proc/net/tcp and tcp6, lowest port first."""
    found = {}
    for field, number in _LISTENING.findall(table):
        address, port = _address(field), int(number, 16)
        if address.is_unspecified:
            address = ip_address("127.0.0.1" if address.version == 4 else "::1")
        if port and address.is_loopback and not is_gateway(address, port):
            found[port] = str(address)
    return dict(sorted(found.items())[:_MAX_PORTS])


async def find_servers(processes: Processes) -> dict[int, str]:
    table = await processes.capture("grep", "-hs", " 0A ", "/proc/net/tcp", "/proc/net/tcp6", timeout=10)
    return servers_in(table.stdout)
