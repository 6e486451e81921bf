"""What the TUI remembers from one run to the next."""

from sandcastle import stored
from sandcastle.locations import state_folder


class Preferences(stored.Stored):
    dark: bool = True


def load() -> Preferences:
    try:
        return stored.load(Preferences, state_folder() / "tui.json")
    except FileNotFoundError:
        return Preferences()


def save(preferences: Preferences) -> None:
    stored.save(preferences, state_folder() / "tui.json")
