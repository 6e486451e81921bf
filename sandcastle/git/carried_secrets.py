"""A file that `--dirty` carries goes in as it is, so a secret in it is not kept from the sandbox."""

import contextlib
import mmap
import posixpath
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from sandcastle.errors import SandcastleError
from sandcastle.git.origin import Checkout
from sandcastle.git.repository import git
from sandcastle.git.wording import some
from sandcastle.reporter import Reporter
from sandcastle.secrets import store


def warn_of_secrets(repository: Path, checkouts: Iterable[Checkout], reporter: Reporter) -> None:
    files = dict(each for checkout in checkouts for each in _carried(checkout))
    values = _values(repository) if files else {}
    found = [f"{path} ({', '.join(names)})" for path in files if (names := _held(files[path], values))]
    if found:
        reporter.note(
            f"--dirty carries the real value of a secret, which the sandbox can then read: {some(found)}. "
            "To keep it out, have git ignore the file, then remove this sandbox and start another."
        )


def _carried(checkout: Checkout) -> Iterator[tuple[str, Path]]:
    if checkout.uncommitted:
        options = ("-r", "-z", "--root", "--no-commit-id", "--name-only", "--diff-filter=d")
        listed = git(checkout.source, "diff-tree", *options, checkout.uncommitted)
        for path in filter(None, listed.split("\0")):
            yield posixpath.normpath(f"{checkout.path}/{path}"), checkout.source / path


def _values(repository: Path) -> dict[str, bytes]:
    values = {}
    for name, binding in store.bindings_for(repository).items():
        with contextlib.suppress(SandcastleError):  # the start reports a source that fails
            values[name] = binding.fetch().value.encode()
    return values


def _held(file: Path, values: Mapping[str, bytes]) -> list[str]:
    if not values or file.is_symlink() or not file.is_file() or not file.stat().st_size:
        return []
    with file.open("rb") as opened, mmap.mmap(opened.fileno(), 0, access=mmap.ACCESS_READ) as content:
        return [name for name, value in values.items() if content.find(value) >= 0]
