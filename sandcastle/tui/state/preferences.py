"""What the TUI remembers from one run to the next."""

from sandcastle import stored
from sandcastle.locations import state_folder


class Preferences(stored.Stored):
    dark: bool = True


def load() -> Preferences:
    return stored.load_cache(Preferences, state_folder() / "tui.json") or Preferences()


def save(preferences: Preferences) -> None:
    stored.save_cache(preferences, state_folder() / "tui.json")
