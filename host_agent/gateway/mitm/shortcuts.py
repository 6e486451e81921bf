"""Leaves out work that mitmproxy does for each request and the gateway has no use for.

Each shortcut must save 5% of a request's CPU time, as benchmarks/measure_shortcuts.py measures it.
"""

from mitmproxy import http
from mitmproxy.proxy import commands
from mitmproxy.proxy.layer import CommandGenerator
from mitmproxy.proxy.layers.http import _hooks

_UNUSED = {commands.Log, _hooks.HttpRequestHook, _hooks.HttpResponseHeadersHook, _hooks.HttpResponseHook}


def without_unused_hooks(steps: CommandGenerator[None]) -> CommandGenerator[None]:
    """Drops hooks that nothing handles. Each would cost a task, and a trip down through every layer."""
    answer = None
    while True:
        try:
            command = steps.send(answer)
        except StopIteration:
            return
        answer = None if type(command) in _UNUSED else (yield command)


def _values_of(headers: http.Headers, name: str | bytes) -> list[str]:
    wanted = (name.encode() if isinstance(name, str) else name).lower()
    return [value.decode(errors="surrogateescape") for key, value in headers.fields if key.lower() == wanted]


def _value_of(headers: http.Headers, name: str | bytes, default: object = None) -> object:
    return ", ".join(values) if (values := _values_of(headers, name)) else default


def _has(headers: http.Headers, name: str | bytes) -> bool:
    return bool(_values_of(headers, name))


# A request looks up dozens of headers, and mitmproxy goes through several calls for each field each time.
_HEADER_METHODS = {"get_all": _values_of, "get": _value_of, "__contains__": _has}
UNPATCHED_HEADER_METHODS = {name: getattr(http.Headers, name) for name in _HEADER_METHODS}
for _name, _method in _HEADER_METHODS.items():
    setattr(http.Headers, _name, _method)
