"""Programs fetched on the host at first use, checked against `pins/NAME.txt`, and cached."""

import hashlib
import os
import shutil
import subprocess
import sys
import tempfile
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
    with locked(tools / f".{name}.lock"):
        if folder.exists():
            return folder
        for abandoned in tools.glob(f".{name}.draft*"):
            shutil.rmtree(abandoned, ignore_errors=True)
        # A new name each time, since the pip of a host agent that was killed may still be writing.
        scratch = Path(tempfile.mkdtemp(dir=tools, prefix=f".{name}.draft-"))
        draft = scratch / "package"
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-input", "--no-cache-dir"]
        pip += ["--disable-pip-version-check", "--no-deps", "--only-binary=:all:", "--no-compile"]
        pip += ["--require-hashes", "--requirement", str(_pins(name)), "--target", str(draft)]
        pip += ["--index-url", python_index] if python_index else []
        environment = os.environ | {"TMPDIR": str(scratch)}  # /tmp may be in memory, and the agents are large
        result = subprocess.run(
            pip, stdin=subprocess.DEVNULL, capture_output=True, text=True, env=environment
        )
        if not result.returncode:
            draft.rename(folder)
        shutil.rmtree(scratch, ignore_errors=True)
        if result.returncode:
            raise HostError(
                f"The host could not download {name}:\n{result.stderr.strip()[-1000:]}\n"
                "If it must use a mirror, set `python` under [mirrors] in your sandcastle config."
            )
    return folder
