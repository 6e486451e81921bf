"""MCP servers on the official SDK: a remote tracker, and what a sandbox needs to run `mcp_notes.py`."""

import asyncio
import contextlib
import functools
import importlib.metadata
import json
import os
import re
import socket
import subprocess
import sys
import sysconfig
import tarfile
import zipfile
from pathlib import Path

import aiohttp
import uvicorn
from aiohttp import web
from mcp.server.mcpserver import Context, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.server.transport_security import TransportSecuritySettings
from packaging.requirements import Requirement

_UNUSED = ("test", "idlelib", "lib2to3", "tkinter", "turtledemo")
TOKEN = "trk_Lab7TrackerSecret9xQ"
NOTES = Path(__file__).with_name("mcp_notes.py").read_text()
NOTES_CONFIG = """
[mcp_servers.notes]
command = "python/bin/python notes.py"
files = ["notes.py"]
setup = "curl -sSf https://sdk.test/python.tar | tar -x"
rules = ["sdk.test", "wiki.test"]
variables = { PYTHONHOME = "/workspace/python", LD_LIBRARY_PATH = "/workspace/python/lib" }
tools = { shell = "allow", crash = "allow" }
"""


class Tracker:
    """`ran` lists the tools that really ran, and `received` the messages that reached it."""

    def __init__(self, world, **options):
        self.ran, self.received = [], []
        self._world = world
        self._listener = socket.create_server(("127.0.0.1", 0))
        anywhere = TransportSecuritySettings(enable_dns_rebinding_protection=False)
        app = self._server().streamable_http_app(transport_security=anywhere, **options)
        self._uvicorn = uvicorn.Server(uvicorn.Config(app, log_config=None, timeout_graceful_shutdown=1))
        self._serving = asyncio.run_coroutine_threadsafe(self._uvicorn.serve([self._listener]), world.loop)

    def close(self):
        self._uvicorn.should_exit = True
        self._serving.result(30)

    def _server(self):
        server = MCPServer("tracker")

        @server.tool()
        def search(project: str, text: str = "") -> str:
            self.ran.append("search")
            if text == "fail":
                raise ToolError("The index is down.")
            return "" if text == "nothing" else f"Two bugs in {project}{text}."

        @server.tool()
        def abilities(context: Context) -> str:
            return context.client_capabilities.model_dump_json(exclude_none=True)

        for name in ("comment", "close_issue", "delete_project", "export", "resume"):
            server.tool(name=name, structured_output=False)(self._action(name))
        server.resource("wiki://public/home", name="home")(lambda: "Welcome.")
        server.resource("wiki://private/pay", name="pay")(lambda: "Salaries.")
        server.prompt(name="triage")(lambda: "Sort these.")
        return server

    def _action(self, name):
        def act(issue: int = 0) -> str:
            self.ran.append(name)
            return f"Did {name}."

        return act

    async def site(self, request):
        """For `world.sites`. Like many a real one, it answers at any path and port."""
        if request.headers.get("authorization") != f"Bearer {TOKEN}":
            return web.Response(status=401, text="Who are you?")
        if body := await request.read():
            self.received.append(json.loads(body))
        url = f"http://127.0.0.1:{self._listener.getsockname()[1]}/mcp"
        async with aiohttp.request(request.method, url, headers=request.headers, data=body) as inner:
            kept = {k: v for k, v in inner.headers.items() if k.lower().startswith(("mcp-", "content-type"))}
            response = web.StreamResponse(status=inner.status, headers=kept)
            with contextlib.suppress(ConnectionError, aiohttp.ClientError):
                await response.prepare(request)
                async for chunk in inner.content.iter_any():
                    await response.write(chunk)
            return response


def _needed_by(name, extras=("",)):
    distribution = importlib.metadata.distribution(name)
    yield distribution
    for need in map(Requirement, distribution.requires or ()):
        if not need.marker or any(need.marker.evaluate({"extra": extra}) for extra in extras):
            yield from _needed_by(need.name, ("", *need.extras))


def _own_libraries(*binaries):
    """Those that came with this Python, and so are not in a sandbox."""
    linked = re.findall(r"(\S+) => (/\S+)", subprocess.check_output(["ldd", *binaries], text=True))
    home = Path(sys.base_prefix, "lib").resolve()
    return {name: path for name, path in linked if Path(path).resolve().parent == home}


@functools.cache
def _python_with_sdk():
    """This Python, since the SDK's compiled parts were installed for it and a sandbox has another."""
    file, library = Path(os.environ["TMPDIR"], "python.tar"), Path(sysconfig.get_path("stdlib"))
    inside = f"python/lib/{library.name}"
    zipped = file.with_name(f"{library.name.replace('.', '')}.zip")  # far fewer files to unpack and delete
    with zipfile.PyZipFile(zipped, "w") as archive:
        for entry in library.iterdir():
            if entry.suffix == ".py" or (entry.name not in _UNUSED and (entry / "__init__.py").exists()):
                archive.writepy(entry)
    with tarfile.open(file, "w", dereference=True) as tar:
        tar.add(sys.executable, "python/bin/python")
        tar.add(zipped, f"python/lib/{zipped.name}")
        tar.add(library / "lib-dynload", f"{inside}/lib-dynload")
        for name, shared in _own_libraries(sys.executable, *library.glob("lib-dynload/*.so")).items():
            tar.add(shared, f"python/lib/{name}")
        for top in {each.parts[0] for needed in _needed_by("mcp") for each in needed.files} - {
            "..",
            "__pycache__",
        }:
            tar.add(Path(sysconfig.get_path("purelib"), top), f"{inside}/site-packages/{top}")
    return file


async def sdk_site(request):
    return web.FileResponse(await asyncio.to_thread(_python_with_sdk))
