"""What each of the gateway's speed patches to mitmproxy saves, in CPU time for a small HTTPS request.

    scripts/test lab .venv/bin/python -m benchmarks.measure_shortcuts

A patch is worth keeping only if a request costs 5% more without it. The gateway has the main thread, whose
CPU time is measured, and each request alternates with one that has every patch, so load matters little.
"""

import asyncio
import contextlib
import http.client
import socket
import ssl
import statistics
import tempfile
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest.mock import patch

from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat
from mitmproxy.http import Headers

from host_agent.api.settings import RuleLine, Settings
from host_agent.audit.log import AuditLog
from host_agent.gateway.authority import Authority
from host_agent.gateway.chain import GateChain
from host_agent.gateway.dispatch import Dispatcher
from host_agent.gateway.enforcer import Enforcer
from host_agent.gateway.mitm import shortcuts, stream
from host_agent.gateway.mitm.tls import Tls
from host_agent.gateway.vault import Vault
from host_agent.policy.network import Policy

PAIRS = 500
PAUSE_SECONDS = 0.001
"""For the gateway to finish what it is doing."""
ORIGIN = "127.0.0.2"
HEADERS = {"user-agent": "benchmark", "accept": "*/*", "accept-language": "en", "authorization": "none"}
REPLY = b"HTTP/1.1 200 OK\r\ncontent-type: text/plain\r\nserver: benchmark\r\ncontent-length: 2\r\n\r\nok"
type Replacements = list[tuple[object, str, Any]]
WITHOUT: dict[str, Replacements] = {
    "nothing (the noise)": [],
    "skipping unused hooks": [(stream, "without_unused_hooks", lambda steps: steps)],
    "fast header lookups": [(Headers, *each) for each in shortcuts.UNPATCHED_HEADER_METHODS.items()],
}


def answer_requests(connection: socket.socket, context: ssl.SSLContext) -> None:
    with context.wrap_socket(connection, server_side=True) as secured:
        while secured.recv(65536):
            secured.sendall(REPLY)


def serve_origin(listener: socket.socket, context: ssl.SSLContext) -> None:
    while True:
        threading.Thread(target=answer_requests, args=(listener.accept()[0], context), daemon=True).start()


def request_cost(client: http.client.HTTPConnection) -> float:
    """The gateway's CPU seconds."""
    clock = time.pthread_getcpuclockid(threading.main_thread().ident or 0)
    time.sleep(PAUSE_SECONDS)
    start = time.clock_gettime(clock)
    client.request("GET", "/", headers=HEADERS)
    assert client.getresponse().read() == b"ok"
    time.sleep(PAUSE_SECONDS)
    return time.clock_gettime(clock) - start


@contextlib.contextmanager
def replaced(replacements: Replacements) -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        for replacement in replacements:
            stack.enter_context(patch.object(*replacement))
        yield


async def measure(folder: Path, origin: socket.socket, gateway: socket.socket) -> None:
    port = origin.getsockname()[1]
    authority, trusted, leaf = Authority(folder / "ca", "0"), folder / "trusted.pem", folder / "leaf.pem"
    trusted.write_bytes(authority.certificate.public_bytes(Encoding.PEM))
    key = authority.leaf_key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    leaf.write_bytes(key + authority.certificate_for(ORIGIN).public_bytes(Encoding.PEM))
    server_tls, client_tls = (
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER),
        ssl.create_default_context(cafile=trusted),
    )
    server_tls.load_cert_chain(leaf)
    rules = [RuleLine(text=f"{ORIGIN}:{port}", source="")]
    settings = Settings.model_validate({"rules": rules, "private_networks": [ORIGIN]})
    enforcer = Enforcer(AuditLog(folder / "audit.jsonl", 100), GateChain(()))
    enforcer.apply(settings, Policy(settings, {}, ()), Vault([], {}))
    dispatcher = Dispatcher(enforcer, Tls(authority, trusted), lambda address: ORIGIN)

    threading.Thread(target=serve_origin, args=(origin, server_tls), daemon=True).start()

    client = http.client.HTTPConnection(ORIGIN, port)
    near_end = socket.create_connection(gateway.getsockname())
    dispatcher.accept(gateway.accept()[0], (ORIGIN, port))
    client.sock = await asyncio.to_thread(client_tls.wrap_socket, near_end, server_hostname=ORIGIN)
    for name, replacements in WITHOUT.items():
        pairs = []
        for _ in range(PAIRS):
            cost = await asyncio.to_thread(request_cost, client)
            with replaced(replacements):
                pairs.append((cost, await asyncio.to_thread(request_cost, client)))
        low, median, high = statistics.quantiles(without / patched - 1 for patched, without in pairs)
        usual = statistics.median(patched for patched, _ in pairs) * 1e6
        print(f"without {name}: {median:+.1%} of {usual:.0f} µs (quartiles {low:+.1%}, {high:+.1%})")
    client.close()


def main() -> None:
    with (
        tempfile.TemporaryDirectory() as folder,
        socket.create_server((ORIGIN, 0)) as origin,
        socket.create_server(("127.0.0.1", 0)) as gateway,
    ):
        asyncio.run(measure(Path(folder), origin, gateway))


if __name__ == "__main__":
    main()
