import pytest
from textual._xterm_parser import XTermParser

from sandcastle.tui.state.keys import key_bytes, mouse_bytes, paste_bytes

TYPED = [
    "a",
    "A",
    "é",
    "漢",
    "+",
    " ",
    "\r",
    "\t",
    "\x7f",
    "\x01",
    "\x03",
    "\n",
    "\x1c",
    "\x1d",
    "\x1f",
    "\0",
]
SEQUENCES = ["[A", "[1;5C", "[1;2D", "[H", "[F", "[3~", "[5~", "[Z", "[21~", "OP", "d", "B"]


@pytest.mark.parametrize("sent", [*TYPED, "\x1b", *(f"\x1b{each}" for each in SEQUENCES)])
def test_what_the_users_terminal_sends_is_what_the_program_gets(sent):
    parser = XTermParser()
    keys = [*parser.feed(sent), *parser.feed("")]
    assert b"".join(key_bytes(key.key, key.character, ()) for key in keys) == sent.encode()


def test_application_cursor_keys():
    assert key_bytes("up", None, {1}) == b"\x1bOA"


def test_a_paste_cannot_end_itself():
    assert paste_bytes("a\r\nb\x1b[201~\x03\n", {2004}) == b"\x1b[200~a\rb[201~\r\x1b[201~"
    assert paste_bytes("a\n\tb", ()) == b"a\r\tb"


@pytest.mark.parametrize(
    ("action", "button", "modes", "expected"),
    [
        ("press", 0, {1000, 1006}, b"\x1b[<0;3;5M"),
        ("release", 2, {1002, 1006}, b"\x1b[<2;3;5m"),
        ("move", 0, {1002, 1006}, b"\x1b[<32;3;5M"),
        ("move", 3, {1002, 1006}, b""),
        ("move", 3, {1003, 1006}, b"\x1b[<35;3;5M"),
        ("press", 64, {1006}, b""),
    ],
)
def test_the_mouse_is_reported_as_the_program_asked(action, button, modes, expected):
    assert mouse_bytes(action, button, 2, 4, modes) == expected
