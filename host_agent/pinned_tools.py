"""Programs fetched on the host at first use, checked against `pins/NAME.txt`, and cached."""

import hashlib
import shutil
import subprocess
import sys
from pathlib import Path

from host_agent.api.files import locked
from host_agent.api.shipped import PACKAGE
from host_agent.errors import HostError


def _pins(name: str) -> Path:
    return PACKAGE / "pins" / f"{name}.txt"


def folder_of(name: str, tools: Path) -> Path:
    """Exists only once the tool is whole."""
    return tools / f"{name}-{hashlib.sha256(_pins(name).read_bytes()).hexdigest()[:12]}"


def fetch(name: str, tools: Path, python_index: str | None) -> Path:
    folder = folder_of(name, tools)
    draft = tools / f".{name}.draft"
    with locked(tools / f".{name}.lock"):
        if folder.exists():
            return folder
        shutil.rmtree(draft, ignore_errors=True)
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-input", "--no-cache-dir"]
        pip += ["--disable-pip-version-check", "--no-deps", "--only-binary=:all:", "--no-compile"]
        pip += ["--require-hashes", "--requirement", str(_pins(name)), "--target", str(draft)]
        pip += ["--index-url", python_index] if python_index else []
        result = subprocess.run(pip, stdin=subprocess.DEVNULL, capture_output=True, text=True)
        if result.returncode:
            raise HostError(
                f"The host could not download {name}:\n{result.stderr.strip()[-1000:]}\n"
                "If it must use a mirror, set `python` under [mirrors] in your sandcastle config."
            )
        draft.rename(folder)
    return folder
