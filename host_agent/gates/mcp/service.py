from collections.abc import Callable
from typing import TYPE_CHECKING

from host_agent.api.sandbox import ExecInServer, Exited
from host_agent.api.settings import Secret
from host_agent.control.server import Caller
from host_agent.gateway.exchange import Exchange
from host_agent.gateway.running_sandbox import RunningSandbox
from host_agent.policy.decision import Decision
from host_agent.runtimes.server_layout import servers_on_disk
from host_agent.server.calls import run_for_caller

if TYPE_CHECKING:
    from host_agent.gates.mcp.gate import ToolGate


async def attach_tools(sandbox: RunningSandbox, secrets: Callable[[], list[Secret]]) -> None:
    """`secrets` include those of the stdio servers. A sandbox with no servers imports nothing more."""
    enforcer = sandbox.enforcer
    made: list[ToolGate] = []

    def tool_gate() -> "ToolGate":
        if not made:
            from host_agent.gates.mcp.gate import ToolGate

            made.append(ToolGate(sandbox))
        return made[0]

    async def judge(exchange: Exchange) -> Decision | None:
        if exchange.from_server:  # its policy closes the other servers to it
            return None
        return await tool_gate().judge(exchange) if enforcer.settings.tools or made else None

    async def follow_settings() -> None:
        if enforcer.settings.tools or made or servers_on_disk(sandbox.layout):
            await tool_gate().stdio.follow(secrets)

    async def run_in_server(call: ExecInServer, caller: Caller) -> Exited:
        return await run_for_caller(await tool_gate().stdio.processes(call.server), call.command, caller)

    async def stop() -> None:
        if made:
            await made[0].stdio.stop()

    enforcer.gates.add("tools", judge)
    sandbox.control.handle(ExecInServer, run_in_server)
    sandbox.on_configure.append(follow_settings)
    sandbox.until_stop.push_async_callback(stop)
    # There are settings only after a crash. Until they come, every server would be taken for removed.
    if enforcer.settings.tools:
        await follow_settings()
