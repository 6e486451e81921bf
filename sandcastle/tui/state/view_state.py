"""How the user has arranged the screen: scroll positions, and the preferences kept between runs."""

from dataclasses import dataclass

from sandcastle.base import storage
from sandcastle.base.paths import state_folder


@dataclass
class ScrollPosition:
    """A position in a list of items, each of which takes one or more lines."""

    top: tuple[int, int] | None = None
    """The item, and the line within it, at the top of the screen. None follows the end of the list."""


class Preferences(storage.Stored):
    dark: bool = True


def load_preferences() -> Preferences:
    return storage.load_cache(Preferences, state_folder() / "tui.json") or Preferences()


def save_preferences(preferences: Preferences) -> None:
    storage.save_cache(preferences, state_folder() / "tui.json")
