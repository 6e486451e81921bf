"""Formats and prints text. All that `sc` shows goes through here, so that text from a sandbox stays text."""

import json
import sys
from collections.abc import Sequence


def some(names: Sequence[str], shown: int = 8) -> str:
    """Joins the first few names on one line, and counts the rest."""
    listed = ", ".join(name[:200].replace("\n", "\\n") for name in names[:shown])
    return listed + (f" and {len(names) - shown:,} more" if len(names) > shown else "")


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def inert(text: str, keep: str = "\n\t") -> str:
    """Escapes control and direction characters, so that a terminal only displays the text."""
    return "".join(c if c.isprintable() or c in keep else c.encode("unicode_escape").decode() for c in text)


def say(text: str) -> None:
    """Prints progress, notes and errors to stderr, which leaves stdout for results."""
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
