"""Passes one HTTP request to a server and its reply back, streaming, with their headers as they are."""

import asyncio
import contextlib

import h11

from sandcastle.ports.streams import Stream, join

_MAX_HEAD = 256 * 1024


class Peer:
    """The browser or the server."""

    def __init__(self, stream: Stream, our_role: type[h11.CLIENT | h11.SERVER]) -> None:
        self.stream = stream
        self.http = h11.Connection(our_role, max_incomplete_event_size=_MAX_HEAD)

    async def receive(self) -> object:
        while (event := self.http.next_event()) is h11.NEED_DATA:
            self.http.receive_data(await self.stream.read())
        return event

    async def send(self, event: h11.Event) -> None:
        await self.stream.write(self.http.send(event) or b"")

    def reuse(self) -> bool:
        """Prepare for another request. Returns whether the connection can carry one."""
        reusable = self.http.our_state is h11.DONE and self.http.their_state is h11.DONE
        if reusable:
            self.http.start_next_cycle()
        return reusable


async def exchange(request: h11.Request, browser: Peer, server: Peer) -> None:
    """Raises OSError or h11.ProtocolError if either side fails. An upgrade lasts until it is closed."""
    await server.send(request)
    sending = asyncio.create_task(_pass_request_body(browser, server))
    replying = asyncio.create_task(_pass_reply(server, browser))
    try:
        await asyncio.wait([sending, replying], return_when=asyncio.FIRST_COMPLETED)
        if sending.done():
            sending.result()
        await replying
    finally:
        sending.cancel()
        replying.cancel()
        await asyncio.gather(sending, replying, return_exceptions=True)
    if server.http.their_state is h11.SWITCHED_PROTOCOL:
        await browser.stream.write(server.http.trailing_data[0])
        await server.stream.write(browser.http.trailing_data[0])
        await join(browser.stream, server.stream)


async def _pass_request_body(browser: Peer, server: Peer) -> None:
    """It keeps reading afterwards, so that an event stream ends when its reader leaves."""
    while isinstance(event := await browser.receive(), h11.Data | h11.EndOfMessage):
        with contextlib.suppress(OSError):  # the reply may still be on its way
            await server.send(event)
    if isinstance(event, h11.ConnectionClosed):
        raise ConnectionError


async def _pass_reply(server: Peer, browser: Peer) -> None:
    while server.http.their_state in (h11.SEND_RESPONSE, h11.SEND_BODY):
        event = await server.receive()
        if isinstance(event, h11.InformationalResponse | h11.Response):
            # Made again as HTTP/1.1, which is all that h11 sends.
            headers = event.headers.raw_items()
            event = type(event)(status_code=event.status_code, reason=event.reason, headers=headers)
        elif not isinstance(event, h11.Data | h11.EndOfMessage):
            raise ConnectionError
        await browser.send(event)
