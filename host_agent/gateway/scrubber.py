"""Turns a secret that an origin echoes back into its placeholder, as the reply streams."""

import base64
import json
import re
from collections.abc import Mapping
from urllib.parse import quote, quote_plus


def echoes_of(value: str, placeholder: str) -> dict[bytes, bytes]:
    """The forms in which a value is commonly echoed, each with what replaces it."""
    spellings = {quote(value), quote(value, safe=""), quote_plus(value), json.dumps(value)[1:-1]}
    spellings |= {json.dumps(value)[1:-1].replace("/", "\\/"), value}
    forms = {spelling.encode(): placeholder.encode() for spelling in spellings}
    # Inside base64 the value starts at one of three offsets. The letters at its two ends depend on
    # its neighbours, so they stay; the replacement has the same length, so the rest still decodes.
    stand_in = placeholder.encode().ljust(len(value.encode()), b"x")[: len(value.encode())]
    for encode in (base64.b64encode, base64.urlsafe_b64encode):
        for offset in range(3):
            inner = slice((offset * 8 + 5) // 6, (offset + len(stand_in)) * 8 // 6)
            forms[encode(bytes(offset) + value.encode())[inner]] = encode(bytes(offset) + stand_in)[inner]
    return forms


class Scrubber:
    """For one stream. It holds bytes back only while they could be the start of a secret."""

    def __init__(self, forms: Mapping[bytes, bytes]) -> None:
        self._forms = forms
        self._held = b""

    @property
    def keeps_length(self) -> bool:
        return all(len(form) == len(replacement) for form, replacement in self._forms.items())

    def whole(self, data: bytes) -> bytes:
        """Scrub something complete, such as a header."""
        return self._scrub(data, len(data))[0] if data else data

    def finds_any(self, data: bytes) -> bool:
        return any(map(data.__contains__, self._forms))

    def feed(self, chunk: bytes) -> bytes:
        data = self._held + chunk
        scrubbed, self._held = self._scrub(data, self._undecided_from(data, 0))
        return scrubbed

    def finish(self) -> bytes:
        held, self._held = self._held, b""
        return self.whole(held)

    def _scrub(self, data: bytes, undecided: int) -> tuple[bytes, bytes]:
        present = sorted(filter(data.__contains__, self._forms), key=len, reverse=True)
        if not present:
            return data[:undecided], data[undecided:]
        pieces, position = [], 0
        for match in re.finditer(b"|".join(map(re.escape, present)), data):
            if match.start() >= undecided:
                break
            pieces += [data[position : match.start()], self._forms[match[0]]]
            position = match.end()
            if position > undecided:
                undecided = self._undecided_from(data, position) if undecided < len(data) else undecided
        return b"".join([*pieces, data[position:undecided]]), data[undecided:]

    def _undecided_from(self, data: bytes, start: int) -> int:
        """The first position from which the rest of `data` is an unfinished secret."""
        earliest = len(data)
        for form in self._forms:
            position = data.find(form[:1], max(start, len(data) - len(form) + 1), earliest)
            while position >= 0 and not form.startswith(data[position:]):
                position = data.find(form[:1], position + 1, earliest)
            if position >= 0:
                earliest = position
        return earliest
