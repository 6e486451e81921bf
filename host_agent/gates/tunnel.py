"""The tunnel gate: limits the VS Code login to this sandbox's tunnel."""

import math
import time

from mitmproxy import http

from host_agent.api.editors import TUNNEL_SECRET
from host_agent.gateway.exchange import Exchange
from host_agent.gateway.running_sandbox import RunningSandbox
from host_agent.policy import strict_json, vscode_tunnel
from host_agent.policy.decision import Decision
from host_agent.policy.git.routes import GITHUB_API

_BODY_BYTES = 64 * 1024
_RECENT_SECONDS = 5
_KEEP_ALIVE_BYTES = 256


class TunnelGate:
    def __init__(self) -> None:
        self._last_use = -math.inf

    def in_use(self) -> bool:
        return time.monotonic() - self._last_use < _RECENT_SECONDS

    async def __call__(self, exchange: Exchange) -> Decision | None:
        tunnel, target, headers = exchange.settings.tunnel, exchange.target, exchange.request.headers
        if not tunnel:
            return None
        if _is_login_check(exchange):
            # The CLI reads only the status. GitHub's own answer would give away the user's profile.
            exchange.refusal_reply = lambda _: http.Response.make(200, b"{}")
            return Decision("deny", "the VS Code login is not sent to GitHub; the gateway answered its check")
        if target.domain not in (tunnel.api_domain, tunnel.relay_domain):
            return None
        body = None
        if target.method == "PUT" and "content-encoding" not in headers:
            body = strict_json.read_object(await exchange.whole_body(_BODY_BYTES))
            headers["content-type"] = "application/json"  # or its charset could change what it says
        if reason := vscode_tunnel.objection(tunnel, target, body):
            return Decision("deny", reason)
        exchange.message_readers.append(self._note_use)
        return None

    def _note_use(self, message: bytes, from_sandbox: bool) -> None:
        """The messages are encrypted, so size is all that tells an editor from a keep-alive."""
        if not from_sandbox and len(message) > _KEEP_ALIVE_BYTES:
            self._last_use = time.monotonic()


def _is_login_check(exchange: Exchange) -> bool:
    target, placeholder = exchange.target, exchange.vault.placeholders.get(TUNNEL_SECRET)
    has_login = exchange.request.headers.get("authorization") == f"token {placeholder}"
    return has_login and (target.domain, target.method, target.path) == (GITHUB_API, "GET", "/user")


def create_gate(sandbox: RunningSandbox) -> TunnelGate:
    gate = TunnelGate()
    sandbox.busy_checks.append(gate.in_use)
    return gate
