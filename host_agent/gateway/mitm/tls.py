"""The two TLS sessions of an inspected connection."""

import ipaddress
from pathlib import Path

from mitmproxy.proxy.layers.tls import parse_client_hello
from OpenSSL import SSL

from host_agent.gateway.authority import Authority
from host_agent.gateway.exchange import RefusalError
from host_agent.policy import addresses

PROTOCOLS = (b"h2", b"http/1.1")

# pyOpenSSL has no call for checking a certificate's name.
_openssl = SSL._lib  # type: ignore[attr-defined]


def server_name(first_bytes: bytes) -> str | None:
    """The name in a ClientHello: empty if it has none, and None while it is incomplete."""
    try:
        hello = parse_client_hello(first_bytes)
        if hello is None:
            return None
        if not hello.sni and any(kind == 0 for kind, _ in hello.extensions):
            raise ValueError("a server name that mitmproxy would not read")
        return addresses.normalize(hello.sni) if hello.sni else ""
    except ValueError:
        raise RefusalError("the TLS handshake is malformed, or does not name a valid DNS name") from None


def _context() -> SSL.Context:
    context = SSL.Context(SSL.TLS_METHOD)
    context.set_min_proto_version(SSL.TLS1_2_VERSION)
    context.set_mode(SSL.MODE_RELEASE_BUFFERS)
    return context


def _select_protocol(session: SSL.Connection, offered: list[bytes]) -> bytes:
    acceptable: list[bytes] = [protocol for protocol in session.get_app_data() if protocol in offered]
    return acceptable[0] if acceptable else SSL.NO_OVERLAPPING_PROTOCOLS  # type: ignore[return-value]


class Tls:
    def __init__(self, authority: Authority, trusted: Path) -> None:
        self._authority = authority
        self._toward_sandbox = _context()
        self._toward_sandbox.set_alpn_select_callback(_select_protocol)
        self._toward_origin = _context()
        self._toward_origin.set_verify(SSL.VERIFY_PEER)
        self._toward_origin.load_verify_locations(str(trusted))

    def with_sandbox(self, domain: str, origin_protocol: bytes | None) -> SSL.Connection:
        """HTTP/2 only where the origin speaks it, or the client speaks nothing else."""
        session = SSL.Connection(self._toward_sandbox)
        session.use_certificate(self._authority.certificate_for(domain))
        session.use_privatekey(self._authority.leaf_key)
        session.set_app_data(PROTOCOLS if origin_protocol == b"h2" else PROTOCOLS[::-1])
        session.set_accept_state()
        return session

    def with_origin(self, domain: str, protocols: list[bytes]) -> SSL.Connection:
        session = SSL.Connection(self._toward_origin)
        check = _openssl.SSL_get0_param(session._ssl)
        if addresses.is_address(domain):
            address = ipaddress.ip_address(domain).packed
            accepted = _openssl.X509_VERIFY_PARAM_set1_ip(check, address, len(address))
        else:
            session.set_tlsext_host_name(domain.encode())
            _openssl.X509_VERIFY_PARAM_set_hostflags(check, _openssl.X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS)
            accepted = _openssl.X509_VERIFY_PARAM_set1_host(check, domain.encode(), len(domain))
        if accepted != 1:
            raise RefusalError(f"the certificate of {domain} cannot be checked")
        if protocols:
            session.set_alpn_protos(protocols)
        session.set_connect_state()
        return session
