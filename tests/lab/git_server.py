"""A git host: git's own HTTP backend, with logins and an LFS store that is laid out as GitHub's is."""

import asyncio
import base64
import hashlib
import re
import subprocess

from aiohttp import web

TOKEN = "ghp_" + "LabUser0" * 4 + "1234"
STRANGERS_TOKEN = "ghp_" + "Strange9" * 4 + "4321"
_USERS = {TOKEN: "user", STRANGERS_TOKEN: "stranger"}
_ENVIRONMENT = {"PATH": "/usr/bin:/bin", "GIT_CONFIG_NOSYSTEM": "1"}
_UPLOADS, _DOWNLOADS = "github-cloud.s3.amazonaws.com", "github-cloud.githubusercontent.com"


def tokens_in(authorization):
    scheme, _, value = authorization.partition(" ")
    return base64.b64decode(value).decode().split(":") if scheme.lower() == "basic" else [value]


def user_of(request):
    """Either user may write to every repository, so only the gateway stands in the way. "" is a bad login."""
    if "authorization" not in request.headers:
        return None
    return next(
        (_USERS[token] for token in tokens_in(request.headers["authorization"]) if token in _USERS), ""
    )


class GitServer:
    def __init__(self, world, folder, domain):
        self.domain = domain
        self.folder = folder
        self.private = {}
        """By each repository's name."""
        self.large_files = {}
        self.pushes = []
        """The repository and user of each push that arrived."""
        self.bytes_served = 0
        self._world = world
        world.sites |= {domain: self._serve, _UPLOADS: self._store, _DOWNLOADS: self._store}
        world.sites["lfs.github.com"] = self._store

    def create(self, name, source, *, private=True):
        """A repository with the branches and tags of the one at `source`. Returns its address."""
        path = self.folder / f"{name}.git"
        subprocess.run(
            ["git", "clone", "-q", "--bare", "--no-local", source, path], check=True, env=_ENVIRONMENT
        )
        for key in ("http.receivepack", "receive.advertisePushOptions", "uploadpack.allowFilter"):
            self.git(name, "config", key, "true")
        self.git(name, "config", "uploadpack.allowAnySHA1InWant", "true")
        self.private[name] = private
        return f"https://{self.domain}/{name}.git"

    def host(self, laptop, name="acme/shop", *, private=True):
        """Make the laptop's repository a clone of `name`, and give its git and its sandboxes the token."""
        laptop.git("remote", "add", "origin", self.create(name, laptop.repo, private=private))
        laptop.git("config", "--global", "http.sslCAInfo", str(self._world.ca_file))
        laptop.git("config", "--global", "credential.helper", "store")
        with (laptop.home / ".git-credentials").open("a") as credentials:
            credentials.write(f"https://user:{TOKEN}@{self.domain}\n")
        laptop.git("fetch", "origin")
        laptop.git("remote", "set-head", "origin", "main")
        secret = ["GH_TOKEN"] if self.domain == "github.com" else ["GIT_TOKEN", "--domain", self.domain]
        laptop.sc("secret", "set", *secret, stdin=TOKEN)

    def git(self, name, *arguments):
        command = ["git", "-C", self.folder / f"{name}.git", *arguments]
        return subprocess.run(
            command, check=True, capture_output=True, text=True, env=_ENVIRONMENT
        ).stdout.strip()

    def refs(self, name="acme/shop"):
        return dict(
            map(str.split, self.git(name, "for-each-ref", "--format=%(refname) %(objectname)").splitlines())
        )

    async def _serve(self, request):
        match = re.fullmatch(r"/([^/]+/[^/]+?)(?:\.git)?/(.+)", request.path)
        name, user = match and match[1].lower(), user_of(request)
        body = await request.read()
        writes = "receive-pack" in request.path_qs or b'"upload"' in body[:100]
        if user == "" or (not user and (writes or self.private.get(name, True))):
            return web.Response(status=401, text="Log in.", headers={"www-authenticate": 'Basic realm="lab"'})
        if name not in self.private or match[2].startswith("info/lfs/locks"):
            return web.Response(status=404)
        if match[2] == "info/lfs/objects/batch":
            return self._batch(name, await request.json())
        if match[2] == "git-receive-pack" and body != b"0000":
            self.pushes.append((name, user))
        return await self._backend(request, f"/{name}.git/{match[2]}", body)

    async def _backend(self, request, path, body):
        variables = {
            "GIT_PROJECT_ROOT": str(self.folder),
            "GIT_HTTP_EXPORT_ALL": "1",
            "PATH_INFO": path,
            "REQUEST_METHOD": request.method,
            "QUERY_STRING": request.query_string,
            "CONTENT_TYPE": request.headers.get("content-type", ""),
            "HTTP_CONTENT_ENCODING": request.headers.get("content-encoding", ""),
            "GIT_PROTOCOL": request.headers.get("git-protocol", ""),
        }
        backend = await asyncio.create_subprocess_exec(
            "git", "http-backend", stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=_ENVIRONMENT | variables
        )
        head, _, content = (await backend.communicate(body))[0].partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().splitlines())
        self.bytes_served += len(content)
        return web.Response(status=int(headers.pop("Status", "200")[:3]), headers=headers, body=content)

    def _batch(self, name, batch):
        def offer(oid):
            if batch["operation"] == "upload":
                login = {"Authorization": "RemoteAuth lab"}
                upload = {"href": f"https://{_UPLOADS}/alambic/media/1/{oid}?actor_id=1", "header": login}
                verify = {"href": f"https://lfs.github.com/{name}/objects/{oid}/verify", "header": login}
                return {} if oid in self.large_files else {"actions": {"upload": upload, "verify": verify}}
            if oid not in self.large_files:
                return {"error": {"code": 404, "message": "Object does not exist"}}
            return {"actions": {"download": {"href": f"https://{_DOWNLOADS}/alambic/media/1/{oid}"}}}

        objects = [each | offer(each["oid"]) for each in batch["objects"]]
        return web.json_response({"objects": objects}, content_type="application/vnd.git-lfs+json")

    async def _store(self, request):
        content = await request.read()
        if request.method == "PUT":
            self.large_files[hashlib.sha256(content).hexdigest()] = content
        return web.Response(body=self.large_files[request.path[-64:]] if request.method == "GET" else b"")
