"""Stands in for Microsoft's tunnel service and downloads, and for GitHub's device login."""

import io
import tarfile
from pathlib import Path

from aiohttp import web

API = "euw.rel.tunnels.api.visualstudio.com"
RELAY = "euw-data.rel.tunnels.api.visualstudio.com"
UPDATES = "update.code.visualstudio.com"


class TunnelService:
    def __init__(self, world):
        self.token = "gho_" + "Made0Up1" * 4
        self.code_entered = False
        self.tunnels = {"laptop-1": {"labels": ["laptop"]}}
        self.hosted = set()
        world.sites |= {
            **{API: self._manage, API.replace("euw", "global"): self._manage, RELAY: self._relay},
            **{UPDATES: _download, "github.com": self._log_in, "api.github.com": self._user},
        }

    async def _log_in(self, request):
        if request.path == "/login/device/code":
            return web.json_response(
                {"user_code": "AB12-CD34", "verification_uri": "https://github.com/login/device"}
            )
        pending = {"error": "authorization_pending"}
        return web.json_response({"access_token": self.token} if self.code_entered else pending)

    async def _user(self, request):
        return web.json_response(
            {}, status=200 if request.headers["authorization"] == f"token {self.token}" else 401
        )

    async def _manage(self, request):
        tunnel_id, _, part = request.path.removeprefix("/tunnels").strip("/").partition("/")
        if request.headers.get("authorization", "").split()[-1:] not in ([self.token], [f"host-{tunnel_id}"]):
            return web.json_response({}, status=401)
        if request.method == "PUT" and not part:
            self.tunnels[tunnel_id] = await request.json()
        if tunnel_id not in self.tunnels:
            return web.json_response({}, status=404)
        if request.method == "DELETE" and not part:
            del self.tunnels[tunnel_id]
        return web.json_response(
            {
                **{"tunnelId": tunnel_id, "clusterId": "euw", "accessTokens": {"host": f"host-{tunnel_id}"}},
                "hostRelayUri": f"wss://{RELAY}/api/v1/Host/Connect/{tunnel_id}",
            }
        )

    async def _relay(self, request):
        tunnel_id, connection = request.url.name, web.WebSocketResponse(protocols=["tunnel-relay-host"])
        if request.headers.get("authorization") != f"tunnel host-{tunnel_id}":
            return web.Response(status=401)
        self.hosted.add(tunnel_id)
        try:
            await connection.prepare(request)
            await connection.receive()
        finally:
            self.hosted.discard(tunnel_id)
        return connection


async def _download(request):
    if request.path.startswith("/api/latest/cli-alpine-"):
        return web.json_response({"version": "c0de" * 10, "name": "1.100.0"})
    packed = io.BytesIO()
    with tarfile.open(None, "w:gz", packed) as archive:
        archive.add(Path(__file__).with_name("vscode_cli.py"), "code")
    return web.Response(body=packed.getvalue())
