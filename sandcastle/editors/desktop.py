"""Desktop VS Code, whether it connects over SSH or through a tunnel."""

import json
import shutil
import subprocess

from host_agent.api.launch import HOME, WORKSPACE
from sandcastle.client.control import Control

# By default it lends the laptop's GitHub login to git on the remote end, and forwards every port there.
_SHARING = (
    *("git.terminalAuthentication", "git.useIntegratedAskPass", "github.gitAuthentication"),
    "remote.autoForwardPorts",
)
_WRITE_IF_MISSING = """for server in .vscode-server .vscode-server-insiders .cursor-server; do
    mkdir -p $server/data/Machine
    [ -e $server/data/Machine/settings.json ] || printf '%s\\n' "$1" > $server/data/Machine/settings.json
done"""


def turn_sharing_off(control: Control) -> None:
    """Turn off login sharing and port forwarding in the remote settings. A hostile sandbox could undo it."""
    settings = json.dumps(dict.fromkeys(_SHARING, False), indent=2)
    control.run("sh", "-ec", _WRITE_IF_MISSING, "sh", settings, cwd=HOME)


def open_remote(authority: str) -> bool:
    """False if VS Code is not installed, or did not start."""
    if not (code := shutil.which("code")):
        return False
    command = [code, "--folder-uri", f"vscode-remote://{authority}{WORKSPACE}"]
    return not subprocess.run(command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL).returncode
