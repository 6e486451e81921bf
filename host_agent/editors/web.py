"""code-server. It has no TCP port, so the only way to it is the router's name that asks for a token."""

import asyncio
import json

from host_agent.api.base import Done
from host_agent.api.editors import Progress, StartWebEditor, StopWebEditor
from host_agent.api.launch import WORKSPACE
from host_agent.control.server import Caller
from host_agent.editors.background_process import BackgroundProcess
from host_agent.editors.downloads import CODE_SERVER_FOLDER, fetch_code_server
from host_agent.gateway.running_sandbox import RunningSandbox
from host_agent.ports.service import EDITOR_SOCKET
from host_agent.store.layout import TOOLS_MOUNT

_PREFIX = f"{TOOLS_MOUNT}/{CODE_SERVER_FOLDER}"
_COMMAND = [
    *(f"{_PREFIX}/bin/node", f"{_PREFIX}/share/code-server/out/node/entry.js"),
    *("--socket", EDITOR_SOCKET, "--auth", "none", "--disable-proxy", "--disable-workspace-trust"),
    *("--disable-telemetry", "--disable-update-check", "--disable-getting-started-override", WORKSPACE),
]
# Built-in extensions report usage whatever the flag says, and each attempt would be put to the user.
_FIRST_SETTINGS = {
    "telemetry.telemetryLevel": "off",
    "chat.disableAIFeatures": True,
    "remote.autoForwardPorts": False,
}
_SCRIPT = """user=${XDG_DATA_HOME:-$HOME/.local/share}/code-server/User
mkdir -p "$user"
[ -e "$user/settings.json" ] || printf '%s\\n' "$0" > "$user/settings.json"
exec "$@"
"""


class WebEditor:
    def __init__(self, sandbox: RunningSandbox) -> None:
        self._sandbox = sandbox
        self._program = BackgroundProcess(sandbox.processes, "code-server")

    async def start(self, call: StartWebEditor, caller: Caller) -> Progress:
        tools = self._sandbox.layout.tools
        if not (tools / CODE_SERVER_FOLDER).exists():
            await caller.reply(Progress(step="Fetching code-server (once on each host)"))
            await asyncio.to_thread(fetch_code_server, tools, call.channel, self._sandbox.launch.python_index)
        if not self._program.running:
            await caller.reply(Progress(step="Starting the editor"))
        self._program.start(["sh", "-c", _SCRIPT, json.dumps(_FIRST_SETTINGS, indent=2), *_COMMAND], {})
        await self._program.wait_until(self._answers)
        return Progress()

    async def _answers(self) -> bool:
        if connection := await self._sandbox.guest.dial(EDITOR_SOCKET, None):
            connection.close()
        return connection is not None

    async def stop(self, call: StopWebEditor, caller: Caller) -> Done:
        await self._program.stop()
        return Done()
