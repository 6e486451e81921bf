"""mitmproxy's HTTP/1 ends, with the bounds and the rarer parts of the protocol that they lack."""

import re

import h11
from h11._readers import ChunkedReader
from h11._receivebuffer import ReceiveBuffer
from mitmproxy.net.http.http1 import assemble_response
from mitmproxy.proxy import commands, events
from mitmproxy.proxy.layers import http as http_layers
from mitmproxy.proxy.layers.http import _http1

from host_agent.gateway import limits
from host_agent.gateway.exchange import RefusalError, plain_refusal
from host_agent.gateway.mitm.stream import Steps

_REQUEST_START = re.compile(rb"[\r\n]*(?:[A-Za-z-]{1,20} [\x21-\xff]|[A-Za-z-]{0,20} ?\Z)")
_INTERIM_REPLY = re.compile(rb"HTTP/1\.[01] 1(?!01)\d\d")


class BoundedHttp1Server(_http1.Http1Server):
    def read_headers(self, event: events.ConnectionEvent) -> Steps:
        waiting = bytes(self.buf)
        if waiting.startswith(b"PRI * ") or not _REQUEST_START.match(waiting):
            raise RefusalError("it is not HTTP. Other protocols need a rule such as `tcp DOMAIN:PORT`")
        limit = limits.HEADER_BYTES + limits.TARGET_BYTES
        if len(waiting) > limit and not re.search(rb"\n\r?\n", waiting[:limit]):
            refusal = RefusalError(f"the request's headers are over {limits.HEADER_BYTES // 1024} KB", 431)
            yield commands.SendData(
                self.conn, assemble_response(plain_refusal(refusal.decision, refusal.status))
            )
            raise refusal
        yield from super().read_headers(event)


class _PatientHttp1Client(_http1.Http1Client):
    def read_headers(self, event: events.ConnectionEvent) -> Steps:
        """mitmproxy would take a 1xx reply for the final one."""
        while _INTERIM_REPLY.match(bytes(self.buf)) and self.buf.maybe_extract_lines():
            pass
        yield from super().read_headers(event)


class _DroppingTrailers(ChunkedReader):
    """mitmproxy raises an error on HTTP/1 trailers."""

    def __call__(self, buf: ReceiveBuffer) -> h11.Data | h11.EndOfMessage | None:
        event = super().__call__(buf)
        return h11.EndOfMessage() if isinstance(event, h11.EndOfMessage) else event


# mitmproxy makes these by name, and has no way to pass others.
http_layers.Http1Client = _PatientHttp1Client  # type: ignore[misc]
_http1.ChunkedReader = _DroppingTrailers  # type: ignore[misc]
