"""Fetches code-server and the VS Code CLI into the host's tools folder."""

import json
import os
import re
import subprocess
import sys
import tarfile
import urllib.request
from http.client import HTTPException
from pathlib import Path

from host_agent.util import pinned_programs
from host_agent.util.errors import HostError
from host_agent.util.pinned_programs import fill_once

CODE_SERVER_VERSION = "4.114.0"
CODE_SERVER_FOLDER = f"code-server-{CODE_SERVER_VERSION}"

_UPDATES = "https://update.code.visualstudio.com"
_TIMEOUT_SECONDS = 60


def fetch_code_server(tools: Path, channel: str | None, python_index: str | None) -> Path:
    def install(draft: Path) -> None:
        environment = os.environ | {"PYTHONPATH": str(pinned_programs.fetch("rattler", tools, python_index))}
        command = [sys.executable, "-P", str(Path(__file__).with_name("conda_install.py"))]
        command += [channel or "conda-forge", f"code-server =={CODE_SERVER_VERSION}", str(draft)]
        result = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, text=True, env=environment
        )
        if result.returncode:
            reason = result.stderr.strip()[-1000:] or f"The installer ended with code {result.returncode}."
            raise HostError(
                f"The host could not download code-server:\n{reason}\n"
                "If it must use a mirror, set `conda` under [mirrors] in your sandcastle config."
            )

    return fill_once(tools / CODE_SERVER_FOLDER, install)


def cli_folder(commit: str) -> str:
    return f"vscode-cli-{commit}"


def _cli_build() -> str:
    """Alpine's is linked statically, so it runs on the host and in any image."""
    return "cli-alpine-arm64" if os.uname().machine == "aarch64" else "cli-alpine-x64"


def fetch_latest_cli(tools: Path) -> str:
    """Returns its commit. Not pinned, since the service and the user's editor update on their own."""
    try:
        with urllib.request.urlopen(
            f"{_UPDATES}/api/latest/{_cli_build()}/stable", timeout=_TIMEOUT_SECONDS
        ) as reply:
            commit: str = json.load(reply)["version"]
        if not re.fullmatch("[0-9a-f]{40}", commit):
            raise ValueError("its version is not a commit")
        fill_once(tools / cli_folder(commit), lambda draft: _download_cli(commit, draft))
    except (OSError, HTTPException, ValueError, KeyError, TypeError, tarfile.TarError) as error:
        raise HostError(f"The host could not download the VS Code CLI from {_UPDATES}: {error}") from None
    return commit


def _download_cli(commit: str, draft: Path) -> None:
    url = f"{_UPDATES}/commit:{commit}/{_cli_build()}/stable"
    with (
        urllib.request.urlopen(url, timeout=_TIMEOUT_SECONDS) as reply,
        tarfile.open(None, "r|gz", reply) as archive,
    ):
        archive.extractall(draft, filter="data")
    (draft / "code").chmod(0o755)
