"""`public_api.txt` is a promise. Add to it freely; changing or removing a line breaks someone's program."""

import dataclasses
import inspect
import re
import subprocess
import sys
import typing
from pathlib import Path

import sandcastle
from tests.lab.supplies import CHECKOUT

# Reachable, and for sandcastle's own use.
INTERNAL = {"Reporter.watching", "Reporter.attended", "Reporter.confirm_in_person"}


def plain(text):
    text = re.sub(r"\b(?:[a-z_]+\.)+(?=\w)|<class '|'>| object at 0x\w+", "", str(text))
    return re.sub(r"Optional\[(Literal\[.*?\])\]", r"\1 | None", text)  # as newer Pythons print it


def surface():
    for name in sandcastle.__all__:
        exported = getattr(sandcastle, name)
        if inspect.isfunction(exported):
            yield name, plain(inspect.signature(exported))
            continue
        yield name, ""
        if typing.is_typeddict(exported) or dataclasses.is_dataclass(exported):
            yield from (
                (f"{name}.{key}", f": {plain(kind)}") for key, kind in exported.__annotations__.items()
            )
            continue
        for member in vars(exported):
            is_public = not member.startswith("_") or member in ("__enter__", "__exit__", "__iter__")
            if is_public and f"{name}.{member}" not in INTERNAL:
                yield f"{name}.{member}", plain(inspect.signature(getattr(exported, member)))


def test_the_public_names_and_signatures_are_the_promised_ones():
    promised = Path(__file__).with_name("public_api.txt").read_text().splitlines()
    assert [name + shape for name, shape in surface()] == promised


def test_the_docs_name_each():
    page = (CHECKOUT / "docs/automation.md").read_text()
    names = {
        name.rpartition(".")[2] for name, _ in surface() if not name.startswith(("Status.", "LogE", "Port."))
    }
    assert [name for name in names if not name.startswith("_") and not re.search(rf"`{name}\b", page)] == []


def test_listing_and_exec_do_not_import_what_starts_and_ends_a_sandbox():
    program = "import sys, sandcastle.api.sandbox, sandcastle.api.leases, sandcastle.api.gc\n"
    loaded = subprocess.check_output([sys.executable, "-c", f"{program}print(*sys.modules)"], text=True)
    dear = ("api.creation", "api.removal", "git.diffs", "config.user", "audit.log_copy")
    assert [name for name in dear if f"sandcastle.{name}" in loaded.split()] == []
