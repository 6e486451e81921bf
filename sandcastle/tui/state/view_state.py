"""How the user has arranged the screen: scroll positions, and the preferences kept between runs."""

from dataclasses import dataclass

from sandcastle.base import storage
from sandcastle.base.paths import state_folder


@dataclass
class ScrollPosition:
    """Where the reader is in a long list of items, each of which takes some lines."""

    top: tuple[int, int] | None = None
    """The item and its line that come first on the screen. None follows the end."""


class Preferences(storage.Stored):
    dark: bool = True


def load() -> Preferences:
    return storage.load_cache(Preferences, state_folder() / "tui.json") or Preferences()


def save(preferences: Preferences) -> None:
    storage.save_cache(preferences, state_folder() / "tui.json")
