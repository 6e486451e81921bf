"""Origins that the lab's main web server cannot play: HTTP/2, and bare TCP."""

import asyncio
import contextlib
import hashlib
import json

import hypercorn.asyncio

from tests.lab.seal import SPARE_ADDRESSES

H2_ADDRESS, TCP_ADDRESS, GRPC_ADDRESS = SPARE_ADDRESSES
MEGABYTE = bytes(range(256)) * 4096


async def _h2_site(scope, receive, send):
    """`/N` downloads N megabytes. `/echo` returns the body. `/` and `/up` describe the request."""
    if scope["type"] != "http":
        return
    await send({"type": "http.response.start", "status": 200})

    async def reply(body, more=True):
        await send({"type": "http.response.body", "body": body, "more_body": more})

    for _ in range(int(scope["path"][1:]) if scope["path"][1:].isdigit() else 0):
        await reply(MEGABYTE)
    digest, size, more = hashlib.sha256(), 0, True
    while more:
        message = await receive()
        body, more = message.get("body", b""), message.get("more_body")
        digest.update(body)
        size += len(body)
        if scope["path"] == "/echo":
            await reply(body)
    authorization = dict(scope["headers"]).get(b"authorization", b"")
    described = {"http": scope["http_version"], "size": size, "sha256": digest.hexdigest()}
    described["authorization_sha256"] = hashlib.sha256(authorization).hexdigest()
    await reply(json.dumps(described).encode() if scope["path"] in ("/", "/up") else b"", more=False)


@contextlib.contextmanager
def h2_origin(world, folder, domain):
    world.authority.issue_cert(domain).private_key_and_cert_chain_pem.write_to_path(folder / "h2.pem")
    config = hypercorn.Config.from_mapping(
        bind=f"{H2_ADDRESS}:443",
        certfile=folder / "h2.pem",
        keyfile=folder / "h2.pem",
        graceful_timeout=0,
        errorlog=None,
    )
    stop = asyncio.Event()
    serving = hypercorn.asyncio.serve(_h2_site, config, shutdown_trigger=stop.wait)
    done = asyncio.run_coroutine_threadsafe(serving, world.loop)
    yield
    world.loop.call_soon_threadsafe(stop.set)
    with contextlib.suppress(Exception):  # it complains of clients that hung up
        done.result(10)


@contextlib.contextmanager
def serving(world, handler, address, port, tls=None):
    async def serve(reader, writer):
        with contextlib.closing(writer), contextlib.suppress(OSError, EOFError):
            await handler(reader, writer)

    async def close():
        server.close()

    server = world.run(asyncio.start_server(serve, address, port, ssl=tls))
    try:
        yield
    finally:
        world.run(close())


@contextlib.contextmanager
def tcp_origin(world, port, greeting=b"", reply=None, tls=None, address=TCP_ADDRESS):
    """Greets, then echoes or gives `reply`. Yields what each connection has sent so far."""
    received = []

    async def converse(reader, writer):
        received.append(sent := bytearray())
        writer.write(greeting)
        while data := await reader.read(65536):
            sent += data
            writer.write(reply or data)

    with serving(world, converse, address, port, tls):
        yield received
