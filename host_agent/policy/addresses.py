"""Which addresses an allowed name may lead to."""

from collections.abc import Iterable
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network

from host_agent.api.wire import CONTROL_ADDRESS

type Network = IPv4Network | IPv6Network

_METADATA = (
    *("169.254.0.0/16", "fe80::/10", "fd00:ec2::/32", "fd20:ce::254/128"),
    *("100.100.100.200/32", "168.63.129.16/32", "192.0.0.0/24"),
)
_NEVER = {
    **{ip_network(network): "a link-local or cloud metadata address" for network in _METADATA},
    **{
        ip_network(network): "no single machine"
        for network in ("0.0.0.0/8", "::/128", "224.0.0.0/3", "ff00::/8")
    },
    ip_network(CONTROL_ADDRESS): "sandcastle's own listener",
}
_NAT64 = ip_network("64:ff9b::/96")
_GLOBAL_UNICAST = ip_network("2000::/3")


def _unwrap(address: IPv4Address | IPv6Address) -> IPv4Address | IPv6Address:
    """The IPv4 address that an IPv6 one stands for, if any."""
    if isinstance(address, IPv4Address):
        return address
    if address in _NAT64:
        return IPv4Address(address.packed[-4:])
    return address.ipv4_mapped or address.sixtofour or address


def is_loopback(address: str) -> bool:
    return _unwrap(ip_address(address)).is_loopback


def objection(address: str, private_networks: Iterable[Network]) -> str | None:
    """Why this address may not be dialled, or None if it may."""
    ip = _unwrap(ip_address(address))
    for network, what in _NEVER.items():
        if ip in network:
            return f"{address} is {what}, which is never dialled"
    public = ip.is_global and (ip.version == 4 or ip in _GLOBAL_UNICAST)
    if public or any(ip in network for network in private_networks):
        return None
    return f"{address} is not a public address, and is outside `private_networks` in your sandcastle config"
