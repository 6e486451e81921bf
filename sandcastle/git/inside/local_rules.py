"""Installs the laptop's ignore rules and attributes, and a guard for each git filter. Reads JSON on stdin."""

from __future__ import annotations

import json
import os
import re
import shlex
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

FILTER_NAME = re.compile(r"^[^#\n]*?\sfilter=([^\s\"\\]+)", re.MULTILINE)


def git(folder: Path, *arguments: str) -> str:
    done = subprocess.run(["git", "-C", str(folder), *arguments], stdout=subprocess.PIPE, check=True)
    return os.fsdecode(done.stdout).rstrip("\n")


def append(file: Path, text: str) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    with file.open("ab") as opened:
        opened.write(os.fsencode(f"{text}\n"))


def install_rules(checkouts: list[dict[str, Any]], own: Path) -> None:
    """The clone's global files are global here too, so they also hold in a new repository."""
    for number, checkout in enumerate(checkouts):
        folder = Path(checkout["path"])
        for name, text in checkout["info"].items():
            append(folder / git(folder, "rev-parse", "--git-path", f"info/{name}"), text)
        for name, key in (("ignore", "core.excludesFile"), ("attributes", "core.attributesFile")):
            text = checkout["global"][name]
            if number == 0 and text:
                append(own / name, text)
                git(folder, "config", "--global", key, str(own / name))
            elif text != checkouts[0]["global"][name]:
                append(own / f"{name}-{number}", text)
                git(folder, "config", key, str(own / f"{name}-{number}"))
        if checkout["filtered_files"]:
            git(folder, "config", "sandcastle.filteredFiles", checkout["filtered_files"])


def filters_of_submodules() -> set[str]:
    """The laptop knows nothing of those that were fetched from here."""
    if not Path(".gitmodules").exists():
        return set()
    listed = git(Path(), "ls-files", "-z", "--recurse-submodules", "--", "*.gitattributes").split("\0")
    texts = (os.fsdecode(file.read_bytes()) for file in map(Path, listed) if file.is_file())
    return {name for text in texts for name in FILTER_NAME.findall(text)}


def guard_filters(names: Iterable[str], guard: str, own: Path) -> None:
    """Early in the global config, so that installing the real filter overrides the guard."""
    program = own / "missing_filter.py"
    append(program, guard)
    for name in sorted(set(names) - {"lfs"}):
        command = shlex.join(["exec", sys.executable, "-I", "-S", str(program), name]).replace("%", "%%")
        append(
            own / "filters", f'[filter "{name}"]\n\tclean = "{command} %f"\n\tsmudge = cat\n\trequired = true'
        )
    git(own, "config", "--global", "--add", "include.path", str(own / "filters"))


if __name__ == "__main__":
    given, settings = json.load(sys.stdin), Path.home() / ".config/git"
    install_rules(given["checkouts"], settings)
    guard_filters({*given["filters"], *filters_of_submodules()}, given["guard"], settings)
