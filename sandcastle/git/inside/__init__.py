"""Programs that the laptop runs in a sandbox. Each is one file, for Python 3.9's standard library.

Their output is untrusted.
"""

from importlib import resources


def program(name: str) -> tuple[str, ...]:
    """The command that runs a program. Its source is an argument, so it needs no disk and is current."""
    return "python3", "-I", "-S", "-c", (resources.files(__name__) / f"{name}.py").read_text()
