"""Copies the laptop's uncommitted ignore rules and attributes to a sandbox, and guards its git filters."""

import json
import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path

from sandcastle.client.control import Control
from sandcastle.git.inside import program
from sandcastle.git.inside.local_rules import FILTER_NAME
from sandcastle.state.records import Checkout
from sandcastle.state.repository import git, git_answer, git_path

# Guarded everywhere, in case a branch that is fetched later begins to use one.
_ENCRYPTING_FILTERS = ("git-crypt", "crypt", "sops", "git-agecrypt", "strongbox")


def install(control: Control, checkouts: Sequence[Checkout], redact: Callable[[str], str]) -> None:
    described, filters = [], set(_ENCRYPTING_FILTERS)
    for checkout in checkouts:
        source = checkout.source
        info = {name: _read(git_path(source, f"info/{name}")) for name in ("exclude", "attributes")}
        shared = {
            "ignore": _global_file(source, "core.excludesFile", "ignore"),
            "attributes": _global_file(source, "core.attributesFile", "attributes"),
        }
        committed = _committed_attributes(checkout)
        filters |= {*FILTER_NAME.findall(f"{info['attributes']}\n{shared['attributes']}\n{committed}")}
        filters |= {name for name in _configured_filters(source) if not re.search(r'["\\]', name)}
        described.append(
            {
                "path": checkout.path,
                "info": {name: redact(text) for name, text in info.items() if text},
                "global": {name: redact(text) for name, text in shared.items()},
                "filtered_files": checkout.uncommitted if checkout.is_filtered else None,
            }
        )
    given = {"checkouts": described, "filters": sorted(filters), "guard": program("missing_filter")[-1]}
    control.run(*program("local_rules"), stdin=json.dumps(given).encode())


def _read(file: Path) -> str:
    """Empty if the file is unreadable, which is how git treats it too."""
    try:
        return os.fsdecode(file.read_bytes()).removeprefix("\ufeff")
    except OSError:
        return ""


def _global_file(source: Path, key: str, default_name: str) -> str:
    chosen = git_answer(source, "config", "--type=path", key)
    default = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "git", default_name)
    return _read(default if chosen is None else source / chosen)


def _committed_attributes(checkout: Checkout) -> str:
    commits = [commit for commit in (checkout.commit, checkout.uncommitted) if commit]
    search = ("grep", "-h", "--no-color", "--no-recurse-submodules", "filter=", *commits)
    return (git_answer(checkout.source, *search, "--", "*.gitattributes") or "") if commits else ""


def _configured_filters(source: Path) -> set[str]:
    keys = git_answer(source, "config", "--name-only", "--get-regexp", r"^filter\..*\.(clean|process)$")
    return {key.removeprefix("filter.").rpartition(".")[0] for key in (keys or "").split("\n") if key}


def filters_of(source: Path, paths: Sequence[str]) -> dict[str, str]:
    """The filter of each path that has one, other than LFS."""
    listed = os.fsencode("".join(f"{path}\0" for path in paths))
    fields = git(source, "check-attr", "-z", "--stdin", "filter", stdin=[listed]).split("\0")
    named = zip(fields[::3], fields[2::3], strict=False)
    return {path: name for path, name in named if name not in ("unspecified", "unset", "set", "lfs")}


def unfilterable(source: Path, filters: dict[str, str]) -> list[str]:
    """The files whose filter is not set up on the laptop either, so that git would store them as they are."""
    configured = _configured_filters(source) if filters else set()
    return [path for path, name in filters.items() if name not in configured and (source / path).is_file()]
