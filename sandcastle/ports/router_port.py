"""Which port the router has. It is kept, so that addresses outlast the daemon."""

from pathlib import Path

from sandcastle import stored
from sandcastle.locations import state_folder


class _RouterPort(stored.Stored):
    port: int


def _file() -> Path:
    return state_folder() / "router.json"


def was_used() -> bool:
    return _file().exists()


def load() -> int | None:
    saved = stored.load_cache(_RouterPort, _file())
    return saved.port if saved else None


def save(port: int) -> None:
    stored.save(_RouterPort(port=port), _file())
