"""Logs in and registers a tunnel with the official CLI, on the host, where the sandbox cannot see it."""

import asyncio
import contextlib
import json
import os
import re
import tempfile
from pathlib import Path

from host_agent.api.editors import Progress, RegisterTunnel, Tunnel
from host_agent.control.server import Caller
from host_agent.editors.downloads import cli_folder, fetch_latest_cli
from host_agent.store.layout import Layout
from host_agent.util.errors import HostError

CLI_VARIABLES = dict.fromkeys(
    ("VSCODE_CLI_USE_FILE_KEYCHAIN", "VSCODE_CLI_DISABLE_KEYCHAIN_ENCRYPT", "VSCODE_CLI_NONINTERACTIVE"), "1"
)
TUNNEL_FILE = "code_tunnel.json"

_DEVICE_LOGIN = re.compile(r"log into (\S+) and use code (\S+)")


def tunnel_file_content(tunnel: Tunnel) -> str:
    return tunnel.model_dump_json(include={"name", "id", "cluster"})


async def register(layout: Layout, call: RegisterTunnel, caller: Caller) -> Progress:
    await caller.reply(Progress(step="Fetching the VS Code CLI"))
    commit = await asyncio.to_thread(fetch_latest_cli, layout.tools)
    await caller.reply(Progress(step="Registering the tunnel"))
    with tempfile.TemporaryDirectory(dir=layout.volatile) as folder:  # in memory, for the token's sake
        data, command = Path(folder), [str(layout.tools / cli_folder(commit) / "code"), "tunnel"]
        variables = CLI_VARIABLES | {"VSCODE_CLI_DATA_DIR": folder, "HOME": folder}
        login = {"VSCODE_CLI_ACCESS_TOKEN": call.token} if call.token else {}
        await _run([*command, "user", "login", "--provider", "github"], variables | login, caller)
        if call.known:
            (data / TUNNEL_FILE).write_text(tunnel_file_content(call.known))
        # This also makes a tunnel that is missing, and logs in again if the token has lapsed.
        await _run([*command, "rename", call.name], variables, caller)
        try:
            registered = json.loads((data / TUNNEL_FILE).read_bytes())
            tunnel = Tunnel(**{key: registered[key] for key in ("name", "id", "cluster")}, cli_commit=commit)
            token = json.loads(json.loads((data / "token.json").read_bytes()))["a"]
        except (OSError, ValueError, KeyError, TypeError):
            raise HostError(
                "This version of the VS Code CLI keeps its files in a form that sandcastle does not know. "
                "`sc code --web` and `sc code --ssh` do not need it."
            ) from None
    return Progress(tunnel=tunnel, token=token)


async def _run(argv: list[str], variables: dict[str, str], caller: Caller) -> None:
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("VSCODE_")}
    cli = await asyncio.create_subprocess_exec(
        *argv,
        env=inherited | variables,
        stdin=asyncio.subprocess.DEVNULL,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.STDOUT,
    )
    assert cli.stdout
    output = ""
    try:
        async for line in cli.stdout:
            text = line.decode(errors="replace")
            output = (output + text)[-1000:]
            if login := _DEVICE_LOGIN.search(text):
                await caller.reply(Progress(note=f"To log in, open {login[1]} and enter the code {login[2]}"))
        if await cli.wait():
            raise HostError(f"The VS Code CLI could not register the tunnel:\n{output.strip()}")
    finally:
        with contextlib.suppress(ProcessLookupError):
            cli.kill()
