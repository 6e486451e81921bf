"""Puts what the agents need into their files in the home folder, and keeps what else is there.

Reads a plan from stdin: `json` maps each file to keys that it must have, `whole` to all of its text,
and `sections` to the text of sandcastle's own section in it. Runs on Python 3.9 or later.
"""

from __future__ import annotations

import json
import os
import sys
from pathlib import Path
from typing import Any

BEGIN = "<!-- sandcastle: this section is rewritten whenever the sandbox's policy changes -->\n"
END = "<!-- sandcastle: end -->\n"


def read(path: Path) -> str:
    return path.read_text(encoding="utf-8", errors="surrogateescape") if path.is_file() else ""


def write(path: Path, text: str) -> None:
    if read(path) != text:
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_name(f".{path.name}.{os.getpid()}")
        draft.write_text(text, encoding="utf-8", errors="surrogateescape")
        draft.replace(path)


def merged(present: Any, wanted: Any) -> Any:
    if not (isinstance(present, dict) and isinstance(wanted, dict)):
        return wanted
    return present | {key: merged(present.get(key), value) for key, value in wanted.items()}


def ensure_keys(path: Path, wanted: dict[str, Any]) -> None:
    try:
        present = json.loads(read(path))
    except ValueError:
        present = {}
    if merged(present, wanted) != present:  # the agent writes this file too, so leave it alone if possible
        write(path, json.dumps(merged(present, wanted), indent=2))


def ensure_section(path: Path, text: str) -> None:
    present = read(path)
    before, _, rest = present.partition(BEGIN)
    _, whole, after = rest.partition(END)
    before, after = (before, after) if whole else ("", present)
    write(path, before + BEGIN + text + END + after)


def main() -> None:
    plan, home = json.load(sys.stdin), Path.home()
    for name, wanted in plan["json"].items():
        ensure_keys(home / name, wanted)
    for name, text in plan["whole"].items():
        write(home / name, text)
    for name, text in plan["sections"].items():
        ensure_section(home / name, text)


if __name__ == "__main__":
    main()
