"""Reads the submodules of a commit on the laptop."""

import posixpath
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from sandcastle.git.remotes import address_for_sandbox
from sandcastle.state.repository import git, git_answer


@dataclass(frozen=True)
class Submodule:
    name: str
    path: str
    commit: str
    address: str | None


def submodules_of(folder: Path, commit: str, parent_address: str | None) -> list[Submodule]:
    listed = git_answer(folder, "config", "--null", "--blob", f"{commit}:.gitmodules", "--list") or ""
    settings = dict(entry.partition("\n")[::2] for entry in listed.split("\0"))
    paths = {
        path: key.removeprefix("submodule.").removesuffix(".path")
        for key, path in settings.items()
        if key.endswith(".path")
    }
    found = []
    for entry in git(folder, "ls-tree", "-r", "-z", commit).split("\0") if paths else ():
        description, _, path = entry.partition("\t")
        if description.startswith("160000 ") and path in paths:
            address = _resolve(settings.get(f"submodule.{paths[path]}.url", ""), parent_address)
            found.append(Submodule(paths[path], path, description.split()[2], address))
    return found


def _resolve(address: str, parent_address: str | None) -> str | None:
    if parent_address and address.startswith(("./", "../")):
        parent = urlsplit(parent_address)
        address = parent._replace(path=posixpath.normpath(f"{parent.path}/{address}")).geturl()
    return address_for_sandbox(address)


def checked_out(tree: Path, path: str) -> Path | None:
    """The repository at `path` within a working tree, if there is one. A link to one does not count."""
    folder = tree.resolve() / path
    return folder if folder.resolve() == folder and (folder / ".git").exists() else None


def addresses_under(tree: Path, address: str | None) -> list[str]:
    """The addresses of the submodules in the user's HEAD, recursively."""
    found = []
    for submodule in submodules_of(tree, "HEAD", address):
        found += [submodule.address] if submodule.address else []
        if folder := checked_out(tree, submodule.path):
            found += addresses_under(folder, submodule.address)
    return found
