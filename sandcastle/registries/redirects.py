"""Visits a registry from the laptop, to see where it sends its clients."""

import contextlib
import http.client
import socket
import ssl
from dataclasses import dataclass
from urllib.parse import urljoin, urlsplit

from host_agent.policy.addresses import objection
from sandcastle.config.user import load_user_config

_SECONDS = 10
_MAX_PAGE = 512 * 1024
_MAX_REDIRECTS = 5


@dataclass(frozen=True)
class Visit:
    trail: list[str]
    """The address, and each that it redirected to."""
    page: str = ""
    failure: str | None = None


def visit(url: str) -> Visit:
    trail = [url]
    try:
        while len(trail) <= _MAX_REDIRECTS:
            with contextlib.closing(_connection_for(trail[-1])) as connection:
                parts = urlsplit(trail[-1])
                target = (parts.path or "/") + (f"?{parts.query}" if parts.query else "")
                connection.request("GET", target, headers={"Host": parts.netloc.rpartition("@")[2]})
                reply = connection.getresponse()
                if reply.status // 100 == 3 and (location := reply.getheader("location")):
                    trail.append(urljoin(trail[-1], location))
                elif reply.status == 200:
                    return Visit(trail, reply.read(_MAX_PAGE).decode(errors="replace"))
                else:
                    return Visit(trail, failure=f"it answered {reply.status}")
    except OSError as error:
        return Visit(trail, failure=error.strerror or str(error))
    except (ValueError, http.client.HTTPException):  # their text may hold the address, and a login in it
        return Visit(trail, failure="its address or reply is malformed")
    return Visit(trail, failure="it redirects too often")


def _connection_for(url: str) -> http.client.HTTPConnection:
    """An agent may have written the lockfile, so the laptop dials only what the gateway would."""
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise ValueError
    port = parts.port or (443 if parts.scheme == "https" else 80)
    found = [str(each[4][0]) for each in socket.getaddrinfo(parts.hostname, port, type=socket.SOCK_STREAM)]
    networks = load_user_config().private_networks
    for address in found:
        if reason := objection(address, networks):
            raise OSError(reason)
    connection = http.client.HTTPConnection(parts.hostname, port)
    connection.sock = socket.create_connection((found[0], port), _SECONDS)
    if parts.scheme == "https":
        context = ssl.create_default_context()
        connection.sock = context.wrap_socket(connection.sock, server_hostname=parts.hostname)
    return connection
