"""How to run sandcastle's own modules as processes, and their limits."""

import contextlib
import os
import resource
import sys

from host_agent.util.files import PACKAGE

_OPEN_FILES = 10240  # the most that every version of macOS grants


def python_module(name: str) -> tuple[list[str], dict[str, str]]:
    """The command and environment that run one of our modules, and never one in the current folder."""
    return [sys.executable, "-P", "-m", name], os.environ | {"PYTHONPATH": str(PACKAGE.parent)}


def allow_many_open_files() -> None:
    """Raises the limit on open files. macOS starts with 256, and a relayed connection takes three."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with contextlib.suppress(ValueError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, _OPEN_FILES)), hard))
