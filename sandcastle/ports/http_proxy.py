"""One connection to the router. Each HTTP request on it is routed, and admitted or refused, on its own."""

import asyncio
import contextlib
from http import HTTPStatus

import h11

from host_agent.api.sandbox import Destination
from sandcastle.base.errors import SandcastleError
from sandcastle.ports import access
from sandcastle.ports.access import Page
from sandcastle.ports.hostnames import find_destination
from sandcastle.ports.http_exchange import Peer, exchange
from sandcastle.ports.streams import NotListeningError, SandboxStream, Stream
from sandcastle.state.records import Record

_IDLE_SECONDS = 300
_LINGER_SECONDS = 5

_UNKNOWN = Page(404, "No sandbox has this name. `sc ports` lists the addresses.")
_CROSS_SITE = Page(403, "A page from elsewhere may not use this sandbox. `sc forward` makes no such check.")
_NOT_HTTP = Page(502, "The server in the sandbox did not answer in HTTP. For plain TCP, use `sc forward`.")


class ProxyConnection:
    def __init__(self, stream: Stream) -> None:
        self._browser = Peer(stream, h11.SERVER)
        self._server: Peer | None = None
        self._host = ""
        self._destination: tuple[Record, Destination] | None = None

    async def run(self) -> None:
        try:
            page = await self._serve()
        except h11.ProtocolError:
            page = Page(400, "That was not an HTTP request.")
        except SandcastleError as error:
            page = Page(502 if isinstance(error, NotListeningError) else 503, str(error))
        finally:
            self._close_server()
        if page:
            await self._show(page)
        # Closing with input unread would reset the connection, and could lose the reply.
        self._browser.stream.end_writing()
        async with asyncio.timeout(_LINGER_SECONDS):
            while await self._browser.stream.read():
                pass

    async def _serve(self) -> Page | None:
        """Returns the page with which the router ends the connection, if any."""
        while request := await self._next_request():
            if page := self._route(request):
                return page
            assert self._destination
            record, to = self._destination
            reused = self._server is not None
            self._server = self._server or Peer(await SandboxStream.open(record.id, to), h11.CLIENT)
            try:
                await exchange(_for_server(request, to), self._browser, self._server)
            except (OSError, h11.ProtocolError):
                # A browser tries again by itself when a connection that it kept open is closed.
                return None if reused else _NOT_HTTP
            if not self._server.reuse():
                self._close_server()
            if not self._browser.reuse():
                break
        return None

    async def _next_request(self) -> h11.Request | None:
        arrival = asyncio.create_task(self._browser.receive())
        try:
            async with asyncio.timeout(_IDLE_SECONDS):
                if self._server:
                    await self._watch_server(self._server, until=arrival)
                event = await arrival
        finally:
            arrival.cancel()
        return event if isinstance(event, h11.Request) else None

    async def _watch_server(self, server: Peer, until: asyncio.Task[object]) -> None:
        """Between requests, anything from the server means that it has closed."""
        closed = asyncio.create_task(server.stream.read())
        try:
            await asyncio.wait([until, closed], return_when=asyncio.FIRST_COMPLETED)
        finally:
            if not closed.cancel():
                self._close_server()
            await asyncio.gather(closed, return_exceptions=True)

    def _route(self, request: h11.Request) -> Page | None:
        """None if the request may go to `self._destination`."""
        headers = {name.decode(): value.decode("latin-1") for name, value in request.headers}
        host, target = headers.get("host", ""), request.target.decode()
        name, _, port = host.lower().partition(":")
        if name != self._host:
            self._close_server()
            self._host, self._destination = name, find_destination(name)
        if not self._destination or not target.startswith("/") or (port and not port.isdecimal()):
            return _UNKNOWN
        admission = access.admit(request.method.decode(), headers)
        record, to = self._destination
        if admission == "ask":
            address = f"http://{host}{target}"
            return Page(403, f"Another site has sent you to the sandbox {record.name}: {address}", address)
        if admission == "refuse":
            return _CROSS_SITE
        return access.challenge(record, target, headers.get("cookie", "")) if to == "editor" else None

    async def _show(self, page: Page) -> None:
        # It is too late once a reply has begun, and the reply to HEAD has no body.
        with contextlib.suppress(h11.LocalProtocolError):
            reason = HTTPStatus(page.status).phrase
            await self._browser.send(
                h11.Response(status_code=page.status, reason=reason, headers=page.headers)
            )
            await self._browser.send(h11.Data(page.body))

    def _close_server(self) -> None:
        if self._server:
            self._server.stream.close()
        self._server = None


def _for_server(request: h11.Request, to: Destination) -> h11.Request:
    headers = [
        (name, access.without_token(value) if to == "editor" and name.lower() == b"cookie" else value)
        for name, value in request.headers.raw_items()
    ]
    return h11.Request(method=request.method, target=request.target, headers=headers)
