"""Searches a repository's objects on the laptop for secrets' values."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from sandcastle.git.large_files import POINTER, store_of
from sandcastle.git.streams import as_file
from sandcastle.secrets.search import CHUNK, Search, Value, chunks_of
from sandcastle.state.repository import as_lines, git, git_output

_MAX_POINTER = 1024


@dataclass(frozen=True)
class Match:
    object_id: str
    kind: str
    """`blob`, `tree`, `commit`, `tag`, or `lfs` for the content that a blob points to."""
    values: set[Value]


def list_objects(folder: Path, revisions: Iterable[str], *options: str) -> dict[str, str]:
    """Maps object ids to paths, newest first. A partial clone fetches nothing for this."""
    listing = ("rev-list", "--objects", "--missing=allow-any", "--ignore-missing", "--stdin", *options)
    lines = git(folder, "--no-replace-objects", *listing, stdin=[as_lines(revisions)]).split("\n")
    return dict(line.partition(" ")[::2] for line in lines if line)


def within_size(folder: Path, objects: Mapping[str, str], limit: int) -> dict[str, str]:
    """As many objects as fit in `limit` bytes, in their order."""
    sizes = git(folder, "cat-file", "--buffer", "--batch-check=%(objectsize)", stdin=[as_lines(objects)])
    kept = {}
    for (object_id, path), size in zip(objects.items(), sizes.split(), strict=False):
        if int(size) <= limit:
            limit -= int(size)
            kept[object_id] = path
    return kept


def search_objects(folder: Path, objects: Iterable[str], search: Search) -> Iterator[Match]:
    if listed := as_lines(objects):
        batch = git_output(folder, "--no-replace-objects", "cat-file", "--buffer", "--batch", stdin=[listed])
        yield from _matches(as_file(batch), search, store_of(folder))


def search_git_folder(git_folder: Path, search: Search) -> Iterator[Match]:
    """Searches every object, reachable or not."""
    everything = ("cat-file", "--buffer", "--batch", "--batch-all-objects", "--unordered")
    return _matches(as_file(git_output(git_folder, "--git-dir=.", *everything)), search, None)


def _matches(batch: IO[bytes], search: Search, lfs_store: Path | None) -> Iterator[Match]:
    while header := batch.readline().decode().split():
        if header[1] == "missing":
            continue
        object_id, kind, size = header[0], header[1], int(header[2])
        if size > _MAX_POINTER:
            values = search.in_stream(_content(batch, size))
        else:
            content = batch.read(size)
            values = search.in_stream([content])
            pointer = POINTER.match(content)
            if lfs_store and pointer and (found := _in_lfs(lfs_store, pointer[1].decode(), search)):
                yield Match(object_id, "lfs", found)
        batch.read(1)
        if values:
            yield Match(object_id, kind, values)


def _in_lfs(store: Path, digest: str, search: Search) -> set[Value]:
    try:
        with (store / digest[:2] / digest[2:4] / digest).open("rb") as file:
            return search.in_stream(chunks_of(file))
    except FileNotFoundError:  # so it is not sent from here
        return set()


def _content(batch: IO[bytes], size: int) -> Iterator[bytes]:
    while size and (chunk := batch.read(min(size, CHUNK))):
        size -= len(chunk)
        yield chunk
