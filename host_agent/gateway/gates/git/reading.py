from collections.abc import Callable

from mitmproxy import http

from host_agent.gateway import limits
from host_agent.gateway.exchange import ChunkFilter, Exchange


def on_whole_reply(exchange: Exchange, read: Callable[[bytes], None]) -> None:
    """Pass a successful reply on as it comes, and give `read` its first megabyte before it ends."""
    collected = bytearray()

    def collect(chunk: bytes) -> bytes:
        collected.extend(chunk[: limits.MB - len(collected)])
        if not chunk:
            read(bytes(collected))
        return chunk

    def begin(response: http.Response) -> ChunkFilter | None:
        return collect if response.status_code == 200 else None

    exchange.reply_readers.append(begin)
