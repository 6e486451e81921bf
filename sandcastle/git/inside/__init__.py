"""Programs that the laptop runs in a sandbox. Each is one file, for Python 3.9's standard library.

The sandbox can make them say anything.
"""

from importlib import resources


def program(name: str) -> tuple[str, ...]:
    """The command that runs one. It is sent each time, so it needs no disk and is always this version."""
    return "python3", "-I", "-S", "-c", (resources.files(__name__) / f"{name}.py").read_text()
