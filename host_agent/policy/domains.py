"""The one spelling of a domain, which rules, look-ups, certificates and the log all use."""

import ipaddress
import re

_LABEL = r"[a-z0-9_](?:[a-z0-9_-]{0,61}[a-z0-9_])?"
# A last label that looks like a number would make resolvers read the name as an address.
_NAME = re.compile(rf"(?:{_LABEL}\.)*(?!\d+\Z|0x[0-9a-f]*\Z){_LABEL}")
_AUTHORITY = re.compile(r"(?:\[(?P<address>[^\]]*)\]|(?P<name>[^:]*))(?::(?P<port>[0-9]{1,5}))?")
_MAX_LENGTH = 253


def is_address(domain: str) -> bool:
    """Of a normalized domain."""
    return ":" in domain or domain.rpartition(".")[2].isdigit()


def normalize(name: str) -> str:
    """Lower case, ASCII, no final dot. Raises ValueError unless it is a DNS name or an IP address."""
    if not name.isascii() and len(name) <= _MAX_LENGTH:
        import idna

        name = idna.encode(name, uts46=True).decode()  # its errors are ValueErrors
    name = name.lower().removesuffix(".")
    if len(name) <= _MAX_LENGTH and _NAME.fullmatch(name):
        return name
    if "%" in name:
        raise ValueError("an address cannot name a zone")
    return str(ipaddress.ip_address(name))


def split_authority(authority: str) -> tuple[str, int | None]:
    """`NAME[:PORT]` as a normalized domain and its port. Raises ValueError."""
    match = _AUTHORITY.fullmatch(authority)
    if not match or (match["port"] and not 0 < int(match["port"]) < 65536):
        raise ValueError("not a name with an optional port")
    return normalize(match["address"] or match["name"] or ""), int(match["port"]) if match["port"] else None
