"""Keeps the counts behind rate limits in a file, so that they outlast a process and hold between several."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from host_agent.util.files import locked, write_atomically


class _Stored(BaseModel, extra="allow"):
    format: Literal[1] = 1
    tally: dict[str, list[float]] = {}


@contextlib.contextmanager
def counting(path: Path) -> Iterator[dict[str, list[float]]]:
    """Yields the call times by counter, and saves them. Raises OSError or ValueError if it cannot."""
    with locked(path.with_suffix(".lock")):
        stored = _Stored.model_validate_json(path.read_bytes()) if path.exists() else _Stored()
        yield stored.tally
        write_atomically(path, stored.model_dump_json())
