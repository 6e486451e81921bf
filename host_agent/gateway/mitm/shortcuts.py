"""Leaves out work that mitmproxy does for each request and the gateway has no use for."""

from mitmproxy import http
from mitmproxy.connection import Connection
from mitmproxy.proxy import commands
from mitmproxy.proxy.layer import CommandGenerator
from mitmproxy.proxy.layers.http import _hooks
from mitmproxy.proxy.layers.tls import TLSLayer
from OpenSSL import SSL

from host_agent.gateway import limits

_UNHEARD = {commands.Log, _hooks.HttpRequestHook, _hooks.HttpResponseHeadersHook, _hooks.HttpResponseHook}
_ENCRYPTED_BYTES = 2 * limits.READ_BYTES


def without_unheard_hooks(steps: CommandGenerator[None]) -> CommandGenerator[None]:
    """Each would cost a task, and a trip down through every layer."""
    answer = None
    while True:
        try:
            command = steps.send(answer)
        except StopIteration:
            return
        answer = None if type(command) in _UNHEARD else (yield command)


def with_writes_joined(steps: CommandGenerator[None]) -> CommandGenerator[None]:
    """A reply's head and body then take one TLS record and one system call."""
    writes: list[commands.SendData] = []

    def flush() -> commands.SendData:
        joined = commands.SendData(writes[0].connection, b"".join([each.data for each in writes]))
        writes.clear()
        return joined

    try:
        for command in steps:
            is_write = isinstance(command, commands.SendData)
            if writes and not (is_write and command.connection is writes[0].connection):  # type: ignore[attr-defined]
                yield flush()
            if is_write:
                writes.append(command)  # type: ignore[arg-type]
            else:
                yield command
    except Exception:
        if writes:  # such as the refusal that goes with this error
            yield flush()
        raise
    if writes:
        yield flush()


def _send_encrypted(tls: TLSLayer) -> CommandGenerator[None]:
    """In one write, where mitmproxy makes one for each 64 KB and then asks once more."""
    try:
        while data := tls.tls.bio_read(_ENCRYPTED_BYTES):
            yield commands.SendData(tls.conn, data)
            if len(data) < _ENCRYPTED_BYTES:
                return
    except SSL.WantReadError:
        return


def _values_of(headers: http.Headers, name: str | bytes) -> list[str]:
    wanted = (name.encode() if isinstance(name, str) else name).lower()
    return [value.decode(errors="surrogateescape") for key, value in headers.fields if key.lower() == wanted]


def _value_of(headers: http.Headers, name: str | bytes, default: object = None) -> object:
    return ", ".join(values) if (values := _values_of(headers, name)) else default


def _has(headers: http.Headers, name: str | bytes) -> bool:
    return bool(_values_of(headers, name))


TLSLayer.tls_interact = _send_encrypted  # type: ignore[method-assign,assignment]
# Every event is routed by its connection, and the gateway never copies one.
Connection.__eq__, Connection.__hash__ = object.__eq__, object.__hash__  # type: ignore[method-assign]
# A request looks up dozens of headers, and mitmproxy goes through several calls for each field each time.
http.Headers.get_all = _values_of  # type: ignore[method-assign,assignment]
http.Headers.get = _value_of  # type: ignore[method-assign,assignment]
http.Headers.__contains__ = _has  # type: ignore[method-assign,assignment]
# A debugging aid, which checks the type of every field of every message by reflection.
http.MessageData.__post_init__ = lambda self: None  # type: ignore[method-assign]
