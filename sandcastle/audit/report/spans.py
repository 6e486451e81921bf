"""Splits text into plain words and code, so that none of it can take effect anywhere.

Escaping is not enough for a pull request: GitHub finds mentions, addresses, issue numbers and commit ids
after it has read the escapes. It leaves code alone, so whatever is not plainly a word is set as code.
"""

import re
from typing import NamedTuple

from sandcastle.base.text import inert

_LETTERS = r"(?![0-9a-fA-F]{7})[^\W\d_]+"
_WORD = rf"{_LETTERS}(?:['’-]{_LETTERS})*"  # noqa: RUF001
_NUMBER = r"(?![0-9]{7})[0-9]+(?:[-,.:][0-9]{1,6})*%?"
_PLAIN = re.compile(rf"[(\"'“]?(?:{_WORD}|{_NUMBER}|…|—)[)\"'”]?[.,;:!?]?|\$[0-9][0-9,.]*|[().,;:]{{1,2}}")
_PIECE = re.compile(r"`(?P<code>[^`]+)`|(?P<space> +)|(?P<word>[^ `]+|`)")
_ENCLOSED = re.compile(r"(\(?)(.+?)(\)?[.,;:]?)")


class Span(NamedTuple):
    text: str
    is_code: bool = False


def code(text: str) -> Span:
    return Span(inert(text, keep=""), is_code=True)


def spans(text: str) -> list[Span]:
    """Text between backticks is code too. No two code spans touch."""
    groups: list[tuple[list[str], bool]] = []
    for piece in _PIECE.finditer(inert(text, keep="")):
        for part, is_code in _parts(piece):
            if groups and groups[-1][1] == is_code:
                groups[-1][0].append(part)
            elif part:
                groups.append(([part], is_code))
    return [Span("".join(parts), is_code) for parts, is_code in groups]


def _parts(piece: re.Match[str]) -> list[Span]:
    word = piece["word"]
    if piece["code"]:
        return [Span(piece["code"], is_code=True)]
    if not word or _PLAIN.fullmatch(word):
        return [Span(word or " ")]
    enclosed = _ENCLOSED.fullmatch(word)
    assert enclosed
    if "(" in enclosed[2]:
        return [Span(word, is_code=True)]
    return [Span(enclosed[1]), Span(enclosed[2], is_code=True), Span(enclosed[3])]
