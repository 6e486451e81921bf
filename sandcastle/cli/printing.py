"""All that `sc` formats goes through here, so that text from a sandbox stays text."""

import json
import sys
from collections.abc import Sequence


def inert(text: str, keep: str = "\n\t") -> str:
    """Control and direction characters, written out as escapes."""
    return "".join(c if c.isprintable() or c in keep else c.encode("unicode_escape").decode() for c in text)


def say(text: str) -> None:
    """Progress, notes and errors. They go to stderr, which leaves stdout to results."""
    print(inert(text), file=sys.stderr, flush=True)


def show(text: str) -> None:
    print(inert(text), flush=True)


def show_json(value: object, *, one_line: bool = False) -> None:
    print(json.dumps(value, indent=None if one_line else 2), flush=True)


def show_table(rows: Sequence[Sequence[object]]) -> None:
    cells = [[inert("-" if cell is None else str(cell), keep="") for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        print("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())
    sys.stdout.flush()
