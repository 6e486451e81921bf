"""Runs `code tunnel` in the sandbox, with a placeholder for its login, while the settings name a tunnel."""

from host_agent.api.base import Done
from host_agent.api.editors import TUNNEL_SECRET, AwaitTunnel, Tunnel
from host_agent.api.launch import HOME
from host_agent.control.server import Caller
from host_agent.editors.background_process import BackgroundProcess
from host_agent.editors.downloads import cli_folder
from host_agent.editors.registration import CLI_VARIABLES, TUNNEL_FILE, tunnel_file_content
from host_agent.gateway.running_sandbox import RunningSandbox
from host_agent.store.layout import TOOLS_MOUNT
from host_agent.util.errors import HostError

_DATA = f"{HOME}/.vscode/sandcastle-cli"
_SCRIPT = f"""set -e
mkdir -p {_DATA}
printf %s "$3" > {_DATA}/{TUNNEL_FILE}
VSCODE_CLI_ACCESS_TOKEN=${TUNNEL_SECRET} "$1" tunnel user login --provider github
exec "$1" tunnel --accept-server-license-terms --name "$2"
"""


def _cli(tunnel: Tunnel) -> str:
    return f"{TOOLS_MOUNT}/{cli_folder(tunnel.cli_commit)}/code"


class TunnelHost:
    def __init__(self, sandbox: RunningSandbox) -> None:
        self._sandbox = sandbox
        self._program = BackgroundProcess(sandbox.processes, "The tunnel")
        self._hosted: Tunnel | None = None

    async def follow_settings(self) -> None:
        if self._sandbox.enforcer.settings.tunnel != self._hosted:
            await self._program.stop()
            self.start()

    def start(self) -> None:
        if tunnel := self._sandbox.enforcer.settings.tunnel:
            argv = ["sh", "-c", _SCRIPT, "sh", _cli(tunnel), tunnel.name, tunnel_file_content(tunnel)]
            self._program.start(argv, CLI_VARIABLES | {"VSCODE_CLI_DATA_DIR": _DATA})
        self._hosted = tunnel

    async def wait(self, call: AwaitTunnel, caller: Caller) -> Done:
        self.start()
        if not (tunnel := self._hosted):
            raise HostError("The sandbox has no tunnel. Run `sc code` again.")

        async def is_connected() -> bool:
            status = ("env", f"VSCODE_CLI_DATA_DIR={_DATA}", _cli(tunnel), "tunnel", "status")
            return b'"Connected"' in (await self._sandbox.processes.capture(*status)).stdout

        await self._program.wait_until(is_connected)
        return Done()
