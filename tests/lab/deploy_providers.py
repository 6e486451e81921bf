"""Plays Vercel's and Cloudflare's APIs, as far as their command-line tools need to deploy.

Every secret that the accounts hold starts with `HELD`. Other routes answer with an empty success.
"""

import base64
import json
import re
import time

from aiohttp import web

HELD = "held-by-the-provider"
VERCEL_TOKEN = "Vq7Lm2Xc9Rt4Bn6Kd1Zs8Wp3"
CLOUDFLARE_TOKEN = "Cf5-Hy8Jt2Nw7Qe4Ua9Gd3Mk6Pb1Sx0_Lr5Vz2Ti"
ACCOUNT = "0123456789abcdef0123456789abcdef"
DATABASE = "11111111-2222-4333-8444-555555555555"
VERSION = "aaaaaaaa-bbbb-4ccc-8ddd-eeeeeeeeeeee"
TAIL_DOMAIN = "tail.developers.workers.dev"
_DATE = "2026-01-01T00:00:00Z"


class Vercel:
    TEAM = {"id": "team_lab", "slug": "lab", "name": "Lab", "inviteCode": f"{HELD}-invite"}

    def __init__(self, world):
        self.project = None
        self.files = {}
        self.deployments = []
        world.sites["api.vercel.com"] = self._handle

    def create_project(self, name):
        hook = {"id": f"{HELD}-hook", "name": "cms", "url": f"https://api.vercel.com/deploy/{HELD}-hook"}
        self.project = {
            "id": "prj_lab",
            "name": name,
            "accountId": "team_lab",
            "updatedAt": 1,
            "env": [{"key": "DATABASE_URL", "type": "plain", "value": f"{HELD}-database"}],
            "protectionBypass": {f"{HELD}-bypass": {"scope": "automation-bypass"}},
            "link": {"type": "github", "org": "lab", "repo": "shop", "deployHooks": [hook]},
        }
        return self.project

    def _deployment(self, state="READY"):
        return {
            **dict.fromkeys(("id", "uid"), "dpl_lab"),
            **dict.fromkeys(("readyState", "state"), state),
            **dict.fromkeys(("createdAt", "created", "buildingAt", "ready"), int(time.time() * 1000)),
            "name": "shop",
            "url": "shop-lab.vercel.app",
            "version": 2,
            "projectId": "prj_lab",
            "ownerId": "team_lab",
            "creator": {"uid": "user_lab", "username": "dev"},
            "target": self.deployments[-1].get("target"),
            "alias": ["shop.vercel.app"],
            "aliasAssigned": state == "READY",
            "env": ["DATABASE_URL"],
        }

    async def _deploy(self, request):
        body = await request.json()
        if missing := [f["sha"] for f in body["files"] if "sha" in f and f["sha"] not in self.files]:
            return web.json_response({"error": {"code": "missing_files", "missing": missing}}, status=400)
        self.deployments.append(body | {"prebuilt": "prebuilt" in request.query})
        return self._deployment("BUILDING")

    async def _handle(self, request):
        if request.headers.get("authorization") != f"Bearer {VERCEL_TOKEN}":
            return web.json_response({"error": {"code": "forbidden", "invalidToken": True}}, status=403)
        reply = await self._reply(request)
        return reply if isinstance(reply, web.StreamResponse) else web.json_response(reply)

    async def _reply(self, request):
        last_page = {"pagination": {"count": 1, "next": None, "prev": None}}
        match [request.method, *re.sub(r"^(/v\d+)?(/now)?/", "", request.path).split("/")]:
            case ["GET", "user"]:
                user = {"id": "user_lab", "username": "dev", "email": "dev@lab.test"}
                return {"user": user | {"version": "northstar", "defaultTeamId": "team_lab"}}
            case ["GET", "teams"]:
                return {"teams": [self.TEAM], **last_page}
            case ["GET", "teams", _]:
                return self.TEAM
            case ["GET", "projects"]:
                return {"projects": [self.project] if self.project else [], **last_page}
            case ["POST", "projects"]:
                return self.create_project((await request.json())["name"])
            case [_, "projects", _]:
                return self.project or web.json_response({"error": {"code": "not_found"}}, status=404)
            case ["POST", "files"]:
                self.files[request.headers["x-now-digest"]] = await request.read()
            case ["POST", "deployments"]:
                return await self._deploy(request)
            case ["GET", "deployments"]:
                return {"deployments": [self._deployment()], **last_page}
            case ["GET", "deployments", _]:
                return self._deployment()
            case ["GET", "deployments", _, "builds" | "aliases" as kind]:
                return {kind: []}
            case ["GET", "deployments", _, "events"]:
                event = {"type": "stdout", "created": 1, "date": 1, "text": "Built in the lab"}
                return web.Response(text=f"{json.dumps(event)}\n" * 2, content_type="application/jsonl")
            case ["POST", "observability", "events"]:
                event = {"timestamp": _DATE, "message": "Served in the lab"}
                return {"events": [event], "pagination": {"hasMore": False, "nextCursor": None}}
            case ["GET", "env", "pull", *_]:
                return {"env": {"DATABASE_URL": f"{HELD}-database"}, "buildEnv": {}}
        return {}


def _upload_token(purpose):
    claims = json.dumps({"purpose": purpose, "exp": 2**32}).encode()
    return f"e30.{base64.urlsafe_b64encode(claims).decode().rstrip('=')}.c2lnbmF0dXJl"


def _not_found(code):
    body = {"success": False, "errors": [{"code": code, "message": "Not found"}], "result": None}
    return web.json_response(body, status=404)


class Cloudflare:
    UPLOADING, UPLOADED = _upload_token("upload"), _upload_token("completion")
    BINDINGS = ({"type": "plain_text", "name": "WEBHOOK", "text": f"{HELD}-webhook"},)

    def __init__(self, world):
        self.uploads = []
        """The metadata of each version of the Worker."""
        self.assets = b""
        self.pages_manifests = []
        self.custom_domains = None
        world.sites |= {"api.cloudflare.com": self._handle, TAIL_DOMAIN: self._tail}

    async def _tail(self, request):
        socket = web.WebSocketResponse(protocols=["trace-v1"])
        await socket.prepare(request)
        await socket.receive()
        await socket.send_json({"outcome": "ok", "logs": [{"message": ["Served in the lab"]}]})
        async for _ in socket:
            pass
        return socket

    async def _handle(self, request):
        token = self.UPLOADING if "/assets/" in request.path else CLOUDFLARE_TOKEN
        if request.headers.get("authorization") != f"Bearer {token}":
            return web.json_response({"success": False, "errors": [{"code": 10000}]}, status=403)
        path = request.path.removeprefix("/client/v4/").removeprefix(f"accounts/{ACCOUNT}/").split("/")
        result = await (self._pages if path[0] == "pages" else self._workers)(request, path)
        if isinstance(result, web.StreamResponse):
            return result
        return web.json_response({"success": True, "errors": [], "messages": [], "result": result})

    async def _upload(self, request):
        metadata = json.loads((await request.post())["metadata"])
        assert metadata["assets"]["jwt"] == self.UPLOADED
        self.uploads.append(metadata)
        version = {"id": VERSION, "deployment_id": VERSION, "metadata": {"has_preview": True}}
        return version | {"resources": {"script": {"etag": "1"}, "bindings": self.BINDINGS}}

    async def _workers(self, request, path):
        account = {"id": ACCOUNT, "name": "Lab"}
        subdomain = {"enabled": True, "previews_enabled": True, "url": "https://shop.lab.workers.dev"}
        # As if last edited in the dashboard, which makes Wrangler read the Worker's variables.
        script = {"tag": "1", "last_deployed_from": "dash", "compatibility_date": "2026-01-01"}
        match [request.method, *path]:
            case ["GET", "user", "tokens", "verify"]:
                return {"id": "1", "status": "active"}
            case ["GET", "user"]:
                return {"email": "dev@lab.test"}
            case ["GET", "accounts"]:
                return [account]
            case ["GET", "memberships"]:
                return [{"account": account, "roles": []}]
            case ["GET", "zones"]:
                return [{"id": "zone", "name": "shop.test"}]
            case ["GET", "d1", "database", _]:
                return {"uuid": DATABASE, "name": "orders"}
            case ["POST", "d1", "database", _, "query"]:
                return [{"results": [], "success": True, "meta": {"duration": 1}}]
            case ["GET", "workers", "subdomain"]:
                return {"subdomain": "lab"}
            case ["GET", "workers", "services" | "scripts" | "workers", *_] if not self.uploads:
                return _not_found(10007)
            case ["GET", "workers", "services", _]:
                return {"default_environment": {"environment": "production", "script": script}}
            case ["GET", "workers", "services", _, "environments", _]:
                return {"script": script}
            case ["GET", "workers", "workers", _]:
                return {"subdomain": subdomain}
            case [_, "workers", *_, "subdomain"]:
                return subdomain
            case ["GET", *_, "bindings"]:
                return self.BINDINGS
            case ["GET", *_, "settings"]:
                return {"bindings": self.BINDINGS}
            case ["GET", *_, "deployments" | "schedules" as kind]:
                return {kind: []}
            case ["GET", *_, "routes" | "records" | "secrets" | "namespaces"] | [
                "GET",
                "workers",
                "tails",
                *_,
            ]:
                return []
            case ["POST", *_, "assets-upload-session"]:
                hashes = [file["hash"] for file in (await request.json())["manifest"].values()]
                return {"jwt": self.UPLOADING, "buckets": [hashes]}
            case ["POST", "workers", "assets", "upload"]:
                self.assets += await request.read()
                return {"jwt": self.UPLOADED}
            case ["PUT", "workers", "scripts", _] | ["POST", "workers", "scripts", _, "versions"]:
                return await self._upload(request)
            case ["POST", *_, "changeset"]:
                return {"added": [], "removed": [], "updated": [], "conflicting": []}
            case ["PUT", *_, "domains", "records"]:
                self.custom_domains = await request.json()
            case ["POST", *_, "tails"]:
                return {"id": "tail", "url": f"wss://{TAIL_DOMAIN}/tail", "expires_at": _DATE}
        return {}

    async def _pages(self, request, path):
        config = {"env_vars": {"WEBHOOK": {"type": "plain_text", "value": f"{HELD}-webhook"}}}
        match [request.method, *path[1:]]:
            case ["GET", "projects", name]:
                configs = {"production": config, "preview": config}
                return {"name": name, "production_branch": "main", "deployment_configs": configs}
            case ["GET", "projects", _, "upload-token"]:
                return {"jwt": self.UPLOADING}
            case ["POST", "assets", "check-missing"]:
                return (await request.json())["hashes"]
            case ["POST", "assets", "upload"]:
                self.assets += await request.read()
            case [method, "projects", _, "deployments", *_]:
                if method == "POST":
                    self.pages_manifests.append(json.loads((await request.post())["manifest"]))
                stage = {"name": "deploy", "status": "success"}
                return {"id": "1", "url": "https://1.shop.pages.dev", "latest_stage": stage, **config}
        return {}
