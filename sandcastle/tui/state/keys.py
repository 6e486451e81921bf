"""Keys, pastes and the mouse, as the bytes that an xterm would send."""

import re
from collections.abc import Container
from typing import Literal

_PLAIN = {"enter": "\r", "tab": "\t", "escape": "\x1b", "backspace": "\x7f", "space": " "}
_LETTERED = {"up": "A", "down": "B", "right": "C", "left": "D", "home": "H", "end": "F"}
_LETTERED |= {"f1": "P", "f2": "Q", "f3": "R", "f4": "S"}
_NUMBERED = {"insert": 2, "delete": 3, "pageup": 5, "pagedown": 6, "f5": 15, "f6": 17, "f7": 18, "f8": 19}
_NUMBERED |= {"f9": 20, "f10": 21, "f11": 23, "f12": 24}
_PUNCTUATION = {"full_stop": ".", "comma": ",", "minus": "-", "underscore": "_", "slash": "/", "at": "@"}
_PUNCTUATION |= {"left_square_bracket": "[", "backslash": "\\", "right_square_bracket": "]"}
_PUNCTUATION |= {"circumflex_accent": "^", "less_than_sign": "<", "greater_than_sign": ">"}
_MODIFIER_BITS = {"shift": 1, "alt": 2, "ctrl": 4}
_SPECIAL = {
    "shift+tab": "\x1b[Z",
    "shift+enter": "\x1b\r",  # the agents read this as a new line
    "ctrl+space": "\0",
    "ctrl+slash": "\x1f",
    # tmux keeps the scrollback, and its prefix key followed by Page Up opens it.
    "shift+pageup": "\x1d\x1b[5~",
    "shift+pagedown": "\x1b[6~",
}


def key_bytes(key: str, character: str | None, modes: Container[int]) -> bytes:
    """`key` is Textual's name for it. Empty if a terminal has no such key."""
    *modifiers, name = key.split("+")
    code = 1 + sum(bit for modifier, bit in _MODIFIER_BITS.items() if modifier in modifiers)
    if key in _SPECIAL:
        return _SPECIAL[key].encode()
    if name in _LETTERED:
        alone = "O" if 1 in modes or name[0] == "f" else "["
        return f"\x1b{f'[1;{code}' if modifiers else alone}{_LETTERED[name]}".encode()
    if name in _NUMBERED:
        return f"\x1b[{_NUMBERED[name]}{f';{code}' if modifiers else ''}~".encode()
    text = _PLAIN.get(name) or character or _PUNCTUATION.get(name) or (name if len(name) == 1 else "")
    if "shift" in modifiers and not character:
        text = text.upper()
    if "ctrl" in modifiers and len(text) == 1 and text.isascii() and "@" <= text.upper() <= "_":
        text = chr(ord(text) & 0x1F)
    if text and "alt" in modifiers:
        text = f"\x1b{text}"
    return text.encode()


def paste_bytes(text: str, modes: Container[int]) -> bytes:
    """Control characters are removed, so that a paste cannot end early and continue as keystrokes."""
    text = re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "", re.sub(r"\r\n?", "\n", text)).replace("\n", "\r")
    return (f"\x1b[200~{text}\x1b[201~" if 2004 in modes else text).encode(errors="replace")


def mouse_bytes(
    action: Literal["press", "release", "move"], button: int, column: int, row: int, modes: Container[int]
) -> bytes:
    """`button` is xterm's number: 0 to 2, 3 for none, or 64 and 65 for the wheel."""
    if button == 3:
        wanted = [1003]
    elif action == "move":
        wanted = [1003, 1002]
    else:
        wanted = [1003, 1002, 1000]
    if 1006 not in modes or not any(mode in modes for mode in wanted):
        return b""
    code = button + 32 if action == "move" else button
    return f"\x1b[<{code};{column + 1};{row + 1}{'m' if action == 'release' else 'M'}".encode()
