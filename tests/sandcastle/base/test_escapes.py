import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sandcastle.base.escapes import EscapeFilter

HARMFUL = {
    "clipboard write": "\x1b]52;c;eA==\x07",
    "clipboard read": "\x1b]52;c;?\x1b\\",
    "padded number": "\x1b]052;c;eA==\x07",
    "kitty's clipboard": "\x1b]5522;type=read;Lg==\x1b\\",
    "file transfer": "\x1b]1337;File=name=eA==:eA==\x07",
    "link to a file": "\x1b]8;;file:///etc/passwd\x1b\\",
    "colour change": "\x1b]11;#000000\x07",
    "through the user's tmux": "\x1bPtmux;\x1b\x1b]52;c;eA==\x07",
    "image from a file": "\x1b_Gt=f;L2V0Yw==\x1b\\",
    "title report": "\x1b[21t",
    "screen checksum": "\x1b[1;1;1;1;1;1*y",
    "printer": "\x1b[5i",
    "leaving UTF-8": "\x1b%@",
    "locking the keyboard": "\x1b[2h",
    "local echo": "\x1b[4;12l",
    "becoming a VT52": "\x1b[?25;02l",
    "becoming a Tektronix": "\x1b[?38h",
    "very long": "\x1b]52;c;" + "A" * 100_000 + "\x07",
}
HARMLESS = (
    "é日本\r\n\t\x07\x1b[1;38;2;1;2;3m\x1b[4:3m\x1b[2J\x1b[10;5H\x1b[?25l\x1b[6n\x1b[18t\x1b7\x1b(0\x1bM"
    "\x1b]0;title\x07\x1b]11;?\x1b\\\x1b]8;id=1;https://example.test/\x1b\\\x1b[>1u\x1b[2 q"
    "\x1b[4h\x1b[?2004h\x1b[?12;25h\x1b[?1002l"
)


def filtered(text, size):
    escapes, data = EscapeFilter(), text.encode()
    return b"".join(escapes.feed(data[start : start + size]) for start in range(0, len(data), size)).decode()


@pytest.mark.parametrize("size", [1, 7, 2**20])
@pytest.mark.parametrize("name", HARMFUL)
def test_what_reaches_past_the_screen_is_dropped_however_it_is_split(name, size):
    size = size if len(HARMFUL[name]) < 1000 else size * 1000
    assert filtered(f"a{HARMFUL[name]}b", size) == "ab"


@pytest.mark.parametrize("size", [1, 7, 2**20])
def test_drawing_passes_unchanged(size):
    assert filtered(HARMLESS, size) == HARMLESS


PIECES = [
    "\x1b",
    "]",
    "[",
    "P",
    "\\",
    "52;",
    "0;",
    "c",
    "\x07",
    "\n",
    "\x18",
    "\x9d",
    "\x9c",
    "\x05",
    " ",
    "m",
]


@given(st.lists(st.sampled_from(PIECES), max_size=14).map("".join), st.integers(1, 5))
def test_no_dropped_piece_joins_others_into_a_sequence(text, size):
    passed = filtered(text, size)
    assert not re.search(r"[\x80-\x9f]|\x1b(?!\[|\]0;|c|\\)", passed)
    assert passed == filtered(text, 100) == filtered(passed, 100)


def test_only_what_was_left_changed_is_undone():
    escapes = EscapeFilter()
    escapes.feed(b"plain \x1b[?1049h\x1b[?25l\x1b[?25h\x1b[?1049l")
    assert escapes.undoing() == b""
    escapes.feed(b"\x1b[?1000;1006h\x1b[?25l")
    assert escapes.undoing() == b"\x1b[?1006l\x1b[?1000l\x1b[?25h"
