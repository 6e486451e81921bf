"""What the TUI remembers from one run to the next."""

from sandcastle.base import storage
from sandcastle.base.paths import state_folder


class Preferences(storage.Stored):
    dark: bool = True


def load() -> Preferences:
    return storage.load_cache(Preferences, state_folder() / "tui.json") or Preferences()


def save(preferences: Preferences) -> None:
    storage.save_cache(preferences, state_folder() / "tui.json")
