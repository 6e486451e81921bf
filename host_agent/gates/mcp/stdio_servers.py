"""Keeps a sandbox's stdio servers as its settings declare them, and forwards clients' messages."""

import asyncio
import logging
from dataclasses import dataclass

from host_agent.api.mcp import Program
from host_agent.api.sandbox import CANARY_SECRET
from host_agent.gates.mcp.server_layout import destroy_servers, servers_on_disk
from host_agent.gates.mcp.server_sandbox import ServerSandbox
from host_agent.gates.mcp.stdio import StdioServer
from host_agent.gateway.running_sandbox import RunningSandbox
from host_agent.guest.processes import Processes
from host_agent.policy.mcp.egress import server_secrets, server_settings
from host_agent.policy.mcp.messages import Message, Sent
from host_agent.policy.mcp.replies import METHOD_NOT_FOUND, error
from host_agent.util.errors import HostError

# A server's notifications cannot reach the client, so no feature that needs them is offered.
_OFFERED = ("tools", "prompts", "resources", "completions")
_NOT_OFFERED = ("server/discover", "subscriptions/listen", "resources/subscribe")


@dataclass
class _Running:
    sandbox: ServerSandbox
    server: StdioServer
    started_with: object
    """The settings that the process reads only at start, so that a change restarts it."""

    async def close(self) -> None:
        await self.server.end()
        await self.sandbox.close()


class StdioServers:
    def __init__(self, parent: RunningSandbox) -> None:
        self._parent = parent
        self._running: dict[str, _Running] = {}
        self._lock = asyncio.Lock()
        self._requests: dict[tuple[str, str, str], asyncio.Task[Message]] = {}

    async def sync(self) -> None:
        """Starts and stops servers to match the settings, without waiting for them to be ready.

        It continues if the caller disconnects, so that no old rule stays in force.
        """
        if (
            self._running
            or self._parent.enforcer.settings.tools
            or self._lock.locked()
            or servers_on_disk(self._parent.layout)
        ):
            await asyncio.shield(self._sync())

    async def _sync(self) -> None:
        async with self._lock:
            parent, settings = self._parent, self._parent.enforcer.settings
            programs = {n: s.reached for n, s in settings.tools.items() if isinstance(s.reached, Program)}
            await asyncio.gather(
                *(self._running.pop(name).close() for name in self._running.keys() - programs)
            )
            for name, program in programs.items():
                secrets = server_secrets(name, parent.secrets())
                # Checking a server with `sc verify` must not restart it.
                variables = {secret.name for secret in secrets if not secret.name.startswith(CANARY_SECRET)}
                start = program.model_copy(update={"rules": []}), variables
                if (running := self._running.get(name)) and running.started_with != start:
                    await self._running.pop(name).close()
                    running = None
                sandbox = running.sandbox if running else ServerSandbox(parent, name)
                await sandbox.configure(server_settings(name, program, settings), secrets)
                self._running[name] = running or _Running(sandbox, StdioServer(name, program, sandbox), start)
            try:
                await asyncio.to_thread(destroy_servers, parent.layout, parent.launch, {*programs})
            except Exception:  # the new policy holds all the same, and the next one tries again
                logging.exception("The files of a removed MCP server could not be deleted")

    async def stop(self) -> None:
        async with self._lock:
            await asyncio.gather(*(self._running.pop(name).close() for name in list(self._running)))

    async def processes(self, name: str) -> Processes:
        async with self._lock:
            if name not in self._running:
                raise HostError(f"This sandbox has no stdio MCP server {name}. Run `sc policy apply`.")
            return await self._running[name].sandbox.processes()

    async def forward(self, name: str, session: str, sent: Sent) -> Message | None:
        """The answer, if the message is a request."""
        if sent.id is None or not sent.method:
            about = (name, session, str(sent.params.get("requestId")))
            if sent.method == "notifications/cancelled" and about in self._requests:
                self._requests[about].cancel()
            return None
        if sent.method in _NOT_OFFERED:
            return error(sent.id, METHOD_NOT_FOUND, f"{sent.method} is not offered for a stdio server.")
        key = (name, session, str(sent.id))
        request = self._requests[key] = asyncio.create_task(self._ask(name, sent))
        try:
            await asyncio.wait([request])
            if request.cancelled():
                raise HostError("The request was cancelled.")
            return request.result() | {"id": sent.id}
        except HostError as problem:
            raise HostError(f"The MCP server {name} gave no answer. {problem}") from None
        finally:
            request.cancel()
            self._requests.pop(key, None)

    async def _ask(self, name: str, sent: Sent) -> Message:
        async with self._lock:
            if name not in self._running:
                raise HostError("It is not running.")
        link = await self._running[name].server.link()
        if sent.method != "initialize":
            return await link.ask(sent.method, sent.params)
        has = link.initialize_result.get("capabilities")
        versions = (link.initialize_result.get("protocolVersion"), sent.params.get("protocolVersion"))
        agreed = {
            "protocolVersion": min(map(str, versions)),
            "capabilities": {key: {} for key in _OFFERED if isinstance(has, dict) and key in has},
        }
        return {"jsonrpc": "2.0", "result": link.initialize_result | agreed}
