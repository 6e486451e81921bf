"""Values that are fetched on the laptop when they are needed, and never stored."""

import os
import subprocess
import time
from pathlib import Path

from sandcastle.errors import SandcastleError

_COMMAND_SECONDS = 120
# A password manager may ask for a fingerprint at each call, and one `sc start` needs the value twice.
_REUSE_SECONDS = 15

_recent: dict[str, tuple[float, str]] = {}


def from_variable(variable: str) -> str:
    if not (value := os.environ.get(variable)):
        raise SandcastleError(f"${variable} is not set in this shell")
    return value


def from_command(command: str) -> str:
    if command not in _recent or time.monotonic() - _recent[command][0] > _REUSE_SECONDS:
        output = _run(command)
        _recent[command] = time.monotonic(), output
    return _recent[command][1]


def _run(command: str) -> str:
    try:
        # Not in the repository, where a relative path could name a file that an agent wrote.
        done = subprocess.run(
            command,
            shell=True,
            cwd=Path.home(),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_COMMAND_SECONDS,
            encoding="utf-8",
            errors="replace",
        )
    except subprocess.TimeoutExpired:
        raise SandcastleError(f"`{command}` did not finish within {_COMMAND_SECONDS} s") from None
    if done.returncode:
        cause = done.stderr.strip()[-300:].rstrip(".") or f"exit code {done.returncode}"
        raise SandcastleError(f"`{command}` failed: {cause}")
    return done.stdout
