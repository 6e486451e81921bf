"""Sandboxes for coding agents. The names in `__all__` are the Python API; all else is internal."""

from typing import TYPE_CHECKING

from sandcastle.errors import SandcastleError

if TYPE_CHECKING:
    from sandcastle.sandbox import Sandbox

__all__ = ["Sandbox", "SandcastleError"]


def __getattr__(name: str) -> object:
    # Late, so that `sc --help` does not pay for it.
    if name == "Sandbox":
        from sandcastle.sandbox import Sandbox

        return Sandbox
    raise AttributeError(name)
