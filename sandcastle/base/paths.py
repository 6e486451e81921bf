"""Where sandcastle keeps its files on the laptop."""

import os
from pathlib import Path

from host_agent.util.files import private_folder


def _home(variable: str, default: str) -> Path:
    return Path(os.environ.get(variable) or Path.home() / default) / "sandcastle"


def config_folder() -> Path:
    return _home("XDG_CONFIG_HOME", ".config")


def user_config_file() -> Path:
    return config_folder() / "config.toml"


def state_folder(*parts: str) -> Path:
    """A folder of sandcastle's state. It is created if missing, readable only by this user."""
    return private_folder(private_folder(_home("XDG_STATE_HOME", ".local/state")).joinpath(*parts))
