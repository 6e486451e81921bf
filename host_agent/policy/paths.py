"""Origins differ in how they read a path. A rule allows a path only if every reading fits, and
restricts it if any does."""

import functools
import re
from collections.abc import Callable, Collection
from urllib.parse import unquote


def _resolve_dots(path: str) -> str:
    kept: list[str] = []
    segments = path.split("/")[1:]
    for segment in segments:
        if segment == "..":
            del kept[-1:]
        elif segment != ".":
            kept.append(segment)
    if segments and segments[-1] in (".", ".."):
        kept.append("")
    return "/" + "/".join(kept)


_HABITS: tuple[Callable[[str], str], ...] = (
    _resolve_dots,
    unquote,
    unquote,  # a second server behind the first decodes again
    lambda path: re.split(r"[\0#?]", path, maxsplit=1)[0],
    lambda path: path.replace("\\", "/"),
    lambda path: re.sub(r";[^/]*", "", path),
    lambda path: re.sub(r"//+", "/", path),
    _resolve_dots,
)
_ONE_READING = re.compile(r"(?:/[\w@~+=,:*-][\w.@~+=,:*-]*)*/?", re.ASCII)
# Beyond ASCII, a letter's lower case can depend on what follows it.
_FIXED_START_END = re.compile(r"\*|[^\0-\x7f]")


@functools.lru_cache(maxsize=16)
def readings(path: str) -> frozenset[str]:
    """The path, decoded, under every combination of the ways in which servers normalize it."""
    if _ONE_READING.fullmatch(path):
        return frozenset([path])
    found = {path}
    for habit in _HABITS:
        found |= {habit(reading) for reading in found}
    return frozenset(map(unquote, found))


def _fits(pattern: str, path: str) -> bool:
    """`*` stands for any run of characters, slashes included."""
    if "*" not in pattern:
        return path == pattern
    first, *middle, last = pattern.split("*")
    position = len(first)
    for piece in middle:
        position = path.find(piece, position)
        if position < 0:
            return False
        position += len(piece)
    return path.startswith(first) and path.endswith(last) and position <= len(path) - len(last)


def surely_matches(pattern: str, path: str) -> bool:
    return all(_fits(unquote(pattern), reading) for reading in readings(path))


def might_match(pattern: str, path: str) -> bool:
    """Many servers also ignore case and a final slash."""
    pattern = unquote(pattern).lower()
    stems = {reading.lower().rstrip("/") for reading in readings(path)}
    return any(_fits(pattern, stem + end) for stem in stems for end in ("", "/")) or surely_matches(
        pattern, path
    )


def fixed_start(pattern: str) -> str:
    """One of the `starts` of every path that might match the pattern."""
    return _FIXED_START_END.split(unquote(pattern), maxsplit=1)[0].lower()


def starts(path: str, lengths: Collection[int]) -> set[str]:
    spellings = [f"{reading.lower()}/" for reading in readings(path)]
    return {spelling[:length] for spelling in spellings for length in lengths}
