"""Asks a package manager for its registries.

Never in the repository or with the agent's own files, from which a tool would take settings and run code.
"""

import contextlib
import os
import subprocess
import tempfile

from host_agent.api.commands import Exec
from sandcastle.control import Control

_SECONDS = 60
_MAX_OUTPUT = 1024 * 1024
_NO_DOWNLOADS = {
    "COREPACK_ENABLE_NETWORK": "0",
    "GOTOOLCHAIN": "local",
    "RUSTUP_AUTO_INSTALL": "0",
    "npm_config_update_notifier": "false",
}


def ask_laptop(question: str) -> str:
    with tempfile.TemporaryDirectory() as folder, contextlib.suppress(subprocess.TimeoutExpired):
        return subprocess.run(
            ["sh", "-c", question],
            cwd=folder,
            env=os.environ | _NO_DOWNLOADS,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_SECONDS,
        ).stdout.decode(errors="replace")
    return ""


def ask_sandbox(question: str, control: Control) -> str:
    in_new_home = 'export HOME="$(mktemp -d)"; cd && timeout "$1" sh -c "$2"; rm -rf "$HOME"'
    argv = ["sh", "-c", in_new_home, "sh", str(_SECONDS), question]
    with control.spawn(Exec(argv=argv, env=_NO_DOWNLOADS, cwd="/", login=False)) as command:
        command.feed(b"")
        return command.result(_MAX_OUTPUT).stdout.decode(errors="replace")
