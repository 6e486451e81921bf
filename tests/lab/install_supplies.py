"""Fetches, before the seal, what installing sandcastle itself takes."""

import importlib.metadata
import subprocess
import sys

from tests.lab.supplies import CHECKOUT, cached

LOCK = CHECKOUT / "requirements/laptop.txt"
MACS = ("aarch64-apple-darwin", "x86_64-apple-darwin")


def build_wheels():
    """The build backend and what it needs, all of it pure Python."""
    backend = f"hatchling=={importlib.metadata.version('hatchling')}"

    def download(folder):
        pip = [sys.executable, "-m", "pip", "download", "--quiet", "--disable-pip-version-check"]
        subprocess.run([*pip, "--only-binary=:all:", "--dest", folder, backend], check=True)

    return cached("wheels-build", backend, download)


def mac_plans():
    """A file for each of `MACS`: how uv would install the lock there from wheels alone, or why it cannot."""

    def ask(folder):
        for mac in MACS:
            uv = [sys.executable, "-m", "uv", "pip", "install", "--dry-run", "--only-binary=:all:"]
            uv += [f"--python-platform={mac}", f"--target={folder}/unused", "--requirement", LOCK]
            said = subprocess.run(uv, capture_output=True, text=True)
            # A missing wheel is an answer, and a network that is down must not be cached as one.
            assert not said.returncode or "No solution found" in said.stderr, said.stderr
            (folder / mac).write_text(said.stderr)

    return cached("mac-plans", LOCK.read_text(), ask)


if __name__ == "__main__":
    build_wheels()
    mac_plans()
