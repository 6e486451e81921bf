import asyncio

from host_agent.api.scripts import PrepareScript, ScriptReady
from host_agent.control import Caller
from host_agent.running_sandbox import RunningSandbox


def attach_scripts(sandbox: RunningSandbox) -> None:
    async def prepare(call: PrepareScript, caller: Caller) -> ScriptReady:
        from host_agent.scripts import mounting  # most sandboxes never need it

        if not mounting.is_fetched(sandbox.layout, call):
            if call.language == "typescript" and not call.npm_registry:
                return ScriptReady(needs_npm_registry=True)
            await caller.reply(ScriptReady(step="Fetching the AWS SDK (once on each host)"))
        argv = await asyncio.to_thread(mounting.mount, sandbox.layout, call, sandbox.launch.python_index)
        return ScriptReady(argv=argv)

    sandbox.control.handle(PrepareScript, prepare)
