from dataclasses import dataclass


@dataclass
class Place:
    """Where the reader is in a long list of items, each of which takes some lines."""

    top: tuple[int, int] | None = None
    """The item and its line that come first on the screen. None follows the end."""
