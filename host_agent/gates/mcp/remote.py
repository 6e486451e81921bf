"""Prepares a request for a remote MCP server, and reads its reply."""

import asyncio
import re

from mitmproxy import http

from host_agent.api.mcp import SECRET_REFERENCE, Remote
from host_agent.gates.mcp.authorizer import Authorizer, LoggedCall
from host_agent.gates.mcp.reply_stream import EventStream, WholeReply
from host_agent.gateway.exchange import ChunkFilter, Exchange, RefusalError
from host_agent.policy.mcp import replies
from host_agent.policy.mcp.messages import PARAMETER_HEADER, Message, Sent

# Any other header could choose a wider set of tools, or another account, at some server.
_KEPT_HEADERS = (
    *("host", "accept", "user-agent", "content-type", "last-event-id"),
    *("mcp-session-id", "mcp-protocol-version"),
)
_MIRRORS = ("mcp-method", "mcp-name", PARAMETER_HEADER)
_RESUME_SECONDS = 600


def address_to(name: str, remote: Remote, exchange: Exchange) -> None:
    """Gives the request the declared headers. They hold placeholders, which are swapped as usual."""
    request, placeholders = exchange.request, exchange.vault.bound_to(remote.at.domain)
    if (request.scheme == "https") != remote.at.tls:
        raise RefusalError(f"the MCP server {name} is reached only at {remote.at.url}")

    def placeholder(reference: re.Match[str]) -> str:
        if reference[1] not in placeholders:
            raise RefusalError(
                f"the MCP server {name} needs a secret. The user can run this outside the sandbox: "
                f"sc secret set {reference[1]} --domain {remote.at.domain}"
            )
        return placeholders[reference[1]]

    kept = _KEPT_HEADERS if remote.headers else (*_KEPT_HEADERS, "authorization")
    mirrors = _MIRRORS if request.method == "POST" else ()
    for header in list(request.headers):
        if header.lower() not in kept and not header.lower().startswith(mirrors):
            del request.headers[header]
    for header, value in remote.headers.items():
        request.headers[header.lower()] = SECRET_REFERENCE.sub(placeholder, value)


class Forwarder:
    def __init__(self, authorizer: Authorizer) -> None:
        self._authorizer = authorizer
        self._resumable: dict[tuple[str, str, str], LoggedCall] = {}
        """Calls whose stream ended early. The answer may come when the client opens it again."""

    def watch(self, name: str, exchange: Exchange, sent: Sent | None, call: LoggedCall | None) -> None:
        session = exchange.request.headers.get("mcp-session-id", "")
        exchange.new_body = sent.body if sent else None
        streams: list[EventStream] = []

        def show(message: Message) -> Message | None:
            visible = replies.shown(self._authorizer.policy(name), message)
            if visible is None or "method" in visible:
                return visible
            resumed = None if sent else self._resumable.pop((name, session, str(visible.get("id"))), None)
            return answered.answered(visible) if (answered := call or resumed) else visible

        def read(response: http.Response) -> ChunkFilter | None:
            if call and response.status_code >= 300:
                call.end("error")
            kind = response.headers.get("content-type", "").lower()
            if "text/event-stream" in kind:
                streams.append(EventStream(show))
                return streams[0].feed
            return WholeReply(show).feed

        def end() -> None:
            if sent and call and not call.ended and streams and streams[0].resumable:
                self._await_resumption((name, session, str(sent.id)), call)
            elif call:
                call.end("aborted")

        exchange.reply_readers.append(read)
        exchange.on_end.append(end)

    def _await_resumption(self, key: tuple[str, str, str], call: LoggedCall) -> None:
        def give_up() -> None:
            call.end("aborted")
            if self._resumable.get(key) is call:
                del self._resumable[key]

        self._resumable[key] = call
        asyncio.get_running_loop().call_later(_RESUME_SECONDS, give_up)
