"""Whose policy and sessions a run has."""

from pathlib import Path

from sandcastle import repositories
from sandcastle.git.repository import Repository
from sandcastle.locations import state_folder


def repository_for(folder: Path) -> Repository:
    """Runs outside any repository share a stand-in, which has no commits and no secrets of its own."""
    return repositories.repository_at(folder) or no_repository()


def no_repository() -> Repository:
    folder = state_folder("no-repository").resolve()
    return Repository(folder, folder)
