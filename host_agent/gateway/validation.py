"""Refuses a request that the gateway and the origin might read differently."""

import re
from dataclasses import dataclass
from urllib.parse import parse_qsl

from mitmproxy import http
from mitmproxy.net.http.validate import validate_headers

from host_agent.gateway import limits
from host_agent.gateway.exchange import RefusalError
from host_agent.policy import addresses
from host_agent.policy.decision import Request

_METHOD = re.compile(rb"[A-Za-z-]{1,20}")
_TARGET = re.compile(rb"/[^\x00-\x20\x7f#]*|\*")
_LINE_BREAK = re.compile(rb"[\r\n\0]")
_METHOD_OVERRIDES = ("x-http-method-override", "x-http-method", "x-method-override")
_PATH_OVERRIDES = ("x-original-url", "x-rewrite-url")
_FOR_THE_PROXY = ("proxy-connection", "proxy-authorization", "http2-settings")


@dataclass(frozen=True)
class Destination:
    """Where a connection was addressed, before any request on it."""

    domain: str | None
    """None where each request names its own."""
    port: int | None
    tls: bool = False
    conflict: str | None = None
    """Why its requests are all refused, if they are."""


def read_request(request: http.Request, destination: Destination) -> Request:
    """Check the request, and address it to the one place that it is judged for."""
    _check_syntax(request)
    if destination.conflict:
        raise RefusalError(destination.conflict)
    tls = destination.tls or (destination.port is None and request.scheme == "https")
    domain, port = _agreed_authority(request, destination, 443 if tls else 80)
    request.data.host, request.data.port, request.scheme = domain, port, "https" if tls else "http"
    if not request.is_http2:
        request.headers.setdefault("host", request.authority or domain)
        request.authority = ""

    websocket = request.headers.get("upgrade", "").lower() == "websocket" and not request.is_http2
    # Compressed WebSocket messages could not be bounded, and other upgrades could not be read.
    for name in (*_FOR_THE_PROXY, *_PATH_OVERRIDES, "sec-websocket-extensions" if websocket else "upgrade"):
        if name in request.headers:
            del request.headers[name]

    implied = [method for name in _METHOD_OVERRIDES for method in request.headers.get_all(name)]
    implied += [value for key, value in parse_qsl(request.path.partition("?")[2]) if key == "_method"]
    implied += ["POST"] if websocket else []  # a socket carries writes, so a read-only rule excludes it
    if not all(_METHOD.fullmatch(method.encode(errors="replace")) for method in implied):
        raise RefusalError("the request overrides its method with something that is not one", 400)
    return Request(domain, port, request.method, request.path, frozenset(map(str.upper, implied)))


def _check_syntax(request: http.Request) -> None:
    if len(request.data.path) > limits.TARGET_BYTES:
        raise RefusalError(f"the URL is over {limits.TARGET_BYTES // 1024} KB", 414)
    if sum(len(name) + len(value) for name, value in request.headers.fields) > limits.HEADER_BYTES:
        raise RefusalError(f"the request's headers are over {limits.HEADER_BYTES // 1024} KB", 431)
    if request.method == "CONNECT":
        raise RefusalError("CONNECT is accepted only as the first request to the proxy", 400)
    if not _METHOD.fullmatch(request.data.method) or not _TARGET.fullmatch(request.data.path):
        raise RefusalError("the request's method or path is malformed", 400)
    try:
        validate_headers(request)
    except ValueError:
        raise RefusalError("the request's headers are malformed, or leave its length unclear", 400) from None
    if any(_LINE_BREAK.search(value) for _, value in request.headers.fields):
        raise RefusalError("a header holds a line break", 400)
    if request.headers.get("transfer-encoding", "chunked").lower() != "chunked":
        raise RefusalError("the only transfer encoding supported is chunked", 400)


def _agreed_authority(request: http.Request, destination: Destination, default_port: int) -> tuple[str, int]:
    authorities = [request.data.authority] if request.data.authority else []
    hosts = [value for name, value in request.headers.fields if name.lower() == b"host"]
    try:
        named = [addresses.split_authority(authority.decode("ascii")) for authority in authorities + hosts]
    except ValueError:
        raise RefusalError("the request's host is not a valid DNS name", 400) from None
    domain = destination.domain or (named[0][0] if named else None)
    if not domain or len(hosts) > 1:
        raise RefusalError("the request must name exactly one host", 400)
    port = destination.port or named[0][1] or default_port
    for other_domain, other_port in named:
        if other_domain != domain or other_port not in (None, port):
            claimed = f"{other_domain}:{other_port or port}"
            raise RefusalError(f"the connection is to {domain}:{port}, but the request names {claimed}")
    return domain, port
