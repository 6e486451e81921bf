"""Sandboxes for coding agents. The names in `__all__` are the Python API; all else is internal."""

import importlib
from typing import TYPE_CHECKING

from sandcastle.errors import SandcastleError

if TYPE_CHECKING:
    from sandcastle.agents.replies import Reply
    from sandcastle.command import Command, Result
    from sandcastle.git.diffing import ChangedFile, Diff
    from sandcastle.reporter import Reporter
    from sandcastle.runs.events import Output, Progress
    from sandcastle.runs.results import RunResult
    from sandcastle.runs.running import run
    from sandcastle.sandbox import Sandbox
    from sandcastle.shapes import LogEntry, Port, Status

__all__ = [
    "ChangedFile",
    "Command",
    "Diff",
    "LogEntry",
    "Output",
    "Port",
    "Progress",
    "Reply",
    "Reporter",
    "Result",
    "RunResult",
    "Sandbox",
    "SandcastleError",
    "Status",
    "run",
]

_MODULES = {
    "agents.replies": ("Reply",),
    "command": ("Command", "Result"),
    "git.diffing": ("ChangedFile", "Diff"),
    "reporter": ("Reporter",),
    "runs.events": ("Output", "Progress"),
    "runs.results": ("RunResult",),
    "runs.running": ("run",),
    "sandbox": ("Sandbox",),
    "shapes": ("LogEntry", "Port", "Status"),
}

if not TYPE_CHECKING:  # or a type checker would accept any misspelt name

    def __getattr__(name: str) -> object:
        # Late, so that `sc --help` does not pay for them.
        for module, names in _MODULES.items():
            if name in names:
                return getattr(importlib.import_module(f"{__name__}.{module}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
