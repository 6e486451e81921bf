"""Turns a secret that an origin echoes back into its placeholder, as the reply streams."""

import base64
import functools
import json
import re
import sys
from collections.abc import Callable, Collection, Mapping
from urllib.parse import quote, quote_plus

type Forms = Mapping[bytes, bytes]
"""What to find, and what replaces it."""

_WORD = 8
_MANY_FORMS = 32
_LARGE_BYTES = 4096


def _spellings(text: str) -> list[str]:
    in_url, in_json = quote(text, safe=""), json.dumps(text)[1:-1]
    return [
        re.sub("%..", lambda escape: escape[0].lower(), in_url),
        quote(text),
        in_url,
        quote_plus(text),
        in_json.replace("/", "\\/"),
        in_json.replace("+", "\\u002B"),  # as .NET writes it
        in_json.replace("=", "\\u003d"),  # as Gson does
        in_json,
        text,
    ]


def echoes_of(value: str, placeholder: str) -> dict[bytes, bytes]:
    """The forms in which a value is commonly echoed, each with what replaces it."""
    spellings = zip(_spellings(value), _spellings(placeholder), strict=True)
    forms = {found.encode(): replacement.encode() for found, replacement in spellings}
    # Inside base64 the value starts at one of three offsets. The letters at its two ends depend on
    # its neighbours, so they stay; the replacement has the same length, so the rest still decodes.
    stand_in = placeholder.encode().ljust(len(value.encode()), b"x")[: len(value.encode())]
    for encode in (base64.b64encode, base64.urlsafe_b64encode):
        for offset in range(3):
            inner = slice((offset * 8 + 5) // 6, (offset + len(stand_in)) * 8 // 6)
            forms[encode(bytes(offset) + value.encode())[inner]] = encode(bytes(offset) + stand_in)[inner]
    return forms


@functools.lru_cache(maxsize=8)
def _index(forms: tuple[bytes, ...]) -> tuple[dict[int, list[bytes]], list[bytes]]:
    """The forms by each aligned word that could fall at their start, and those too short to span one."""
    by_word: dict[int, list[bytes]] = {}
    short = []
    for form in forms:
        if len(form) < 2 * _WORD - 1:
            short.append(form)
            continue
        for offset in range(_WORD):
            by_word.setdefault(int.from_bytes(form[offset : offset + _WORD], sys.byteorder), []).append(form)
    return by_word, short


def _present(forms: Forms, data: bytes) -> list[bytes]:
    """With many forms, one pass over the data picks those that are worth a search."""
    candidates: Collection[bytes] = forms
    if len(forms) > _MANY_FORMS and len(data) > _LARGE_BYTES:
        by_word, short = _index(tuple(forms))
        words = memoryview(data)[: len(data) - len(data) % _WORD].cast("Q")
        candidates = {*short, *(form for word in by_word.keys() & words for form in by_word[word])}
    return list(filter(data.__contains__, candidates))


class Scrubber:
    """For one stream. It holds bytes back only while they could be the start of a secret."""

    def __init__(self, forms: Forms, changing: Callable[[], Forms] | None = None) -> None:
        """`changing()` gives further forms, which may come and go while the stream lasts."""
        self._fixed = self._all = forms
        self._changing = changing
        self._latest: Forms | None = None
        self._held = b""
        self._replaced = 0
        """How many of the held bytes end a form that has been replaced already."""

    @property
    def _forms(self) -> Forms:
        if self._changing and (latest := self._changing()) is not self._latest:
            self._latest, self._all = latest, {**latest, **self._fixed}
        return self._all

    @property
    def keeps_length(self) -> bool:
        return all(len(form) == len(replacement) for form, replacement in self._forms.items())

    def whole(self, data: bytes) -> bytes:
        """Scrub something complete, such as a header."""
        return self._scrub(data, 0, len(data))[0] if data else data

    def finds_any(self, data: bytes) -> bool:
        return any(map(data.__contains__, self._forms))

    def feed(self, chunk: bytes) -> bytes:
        data = self._held + chunk
        undecided = self._undecided_from(data)
        scrubbed, end = self._scrub(data, self._replaced, undecided)
        self._held, self._replaced = data[undecided:], end - undecided
        return scrubbed

    def finish(self) -> bytes:
        held, replaced, self._held, self._replaced = self._held, self._replaced, b"", 0
        return self._scrub(held, replaced, len(held))[0]

    def _scrub(self, data: bytes, position: int, undecided: int) -> tuple[bytes, int]:
        """What `data` becomes from `position`, and how far that reaches: to `undecided` at least."""
        pieces = []
        if present := sorted(_present(self._forms, data), key=len, reverse=True):
            pattern = re.compile(b"|".join(map(re.escape, present)))
            match = pattern.search(data)
            while match and match.start() < undecided:
                if match.start() >= position:
                    pieces += [data[position : match.start()], self._forms[match[0]]]
                elif match.end() > position:  # it overlaps the last one, and its end must not stay readable
                    pieces.append(b"x" * (match.end() - position))
                position = max(position, match.end())
                match = pattern.search(data, match.start() + 1)
        return b"".join([*pieces, data[position:undecided]]), max(position, undecided)

    def _undecided_from(self, data: bytes) -> int:
        """The first position from which the rest of `data` is an unfinished secret."""
        earliest = len(data)
        for form in self._forms:
            position = data.find(form[:1], max(0, len(data) - len(form) + 1), earliest)
            while position >= 0 and not form.startswith(data[position:]):
                position = data.find(form[:1], position + 1, earliest)
            if position >= 0:
                earliest = position
        return earliest


class LayeredScrubber:
    """Secrets first, and then issued tokens.

    A server may let the sandbox choose a token's value. In one pass, a token that overlapped the start of
    an echoed secret would change the reply, and so confirm a guess at the secret.
    """

    def __init__(self, secrets: Scrubber, tokens: Scrubber) -> None:
        self.secrets = secrets
        self.tokens = tokens

    @property
    def keeps_length(self) -> bool:
        return self.secrets.keeps_length and self.tokens.keeps_length

    def whole(self, data: bytes) -> bytes:
        return self.tokens.whole(self.secrets.whole(data))

    def finds_any(self, data: bytes) -> bool:
        return self.secrets.finds_any(data) or self.tokens.finds_any(data)
