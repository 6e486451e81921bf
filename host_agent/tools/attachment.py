from collections.abc import Callable
from typing import TYPE_CHECKING

from host_agent.api.canary import ExecInServer
from host_agent.api.commands import Exited
from host_agent.api.settings import Secret
from host_agent.control import Caller
from host_agent.exec_call import run_for_caller
from host_agent.gateway.exchange import Exchange
from host_agent.policy.decision import Decision
from host_agent.running_sandbox import RunningSandbox
from host_agent.tools.places import servers_on_disk

if TYPE_CHECKING:
    from host_agent.tools.gate import ToolGate


async def attach_tools(sandbox: RunningSandbox, secrets: Callable[[], list[Secret]]) -> None:
    """`secrets` include those of the stdio servers. A sandbox with no servers imports nothing more."""
    checkpoint = sandbox.checkpoint
    made: list[ToolGate] = []

    def tool_gate() -> "ToolGate":
        if not made:
            from host_agent.tools.gate import ToolGate

            made.append(ToolGate(sandbox))
        return made[0]

    async def judge(exchange: Exchange) -> Decision | None:
        if exchange.from_server:  # its policy closes the other servers to it
            return None
        return await tool_gate().judge(exchange) if checkpoint.settings.tools or made else None

    async def follow_settings() -> None:
        if checkpoint.settings.tools or made or servers_on_disk(sandbox.layout):
            await tool_gate().stdio.follow(secrets)

    async def run_in_server(call: ExecInServer, caller: Caller) -> Exited:
        return await run_for_caller(await tool_gate().stdio.processes(call.server), call.command, caller)

    async def stop() -> None:
        if made:
            await made[0].stdio.stop()

    checkpoint.gates.add("tools", judge)
    sandbox.control.handle(ExecInServer, run_in_server)
    sandbox.on_configure.append(follow_settings)
    sandbox.until_stop.push_async_callback(stop)
    # There are settings only after a crash. Until they come, every server would be taken for removed.
    if checkpoint.settings.tools:
        await follow_settings()
