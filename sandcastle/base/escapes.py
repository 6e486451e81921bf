"""Filters escape sequences in a sandbox's output before it reaches the user's terminal.

Only whole sequences of known kinds pass, so the terminal never reads the stream differently. They draw,
and set modes that can be undone. None reaches the clipboard, files, the window or a printer.
"""

import codecs
import re

_SEQUENCE = re.compile(
    r"""\x1b\[ (?P<control> [0-?]{0,250} [ -/]{0,2} [@-~] )
      | \x1b (?P<kind>[]PX^_k]) (?P<string> [^\x07\x1b\x9c\n]* )
             (?P<end> \x07 | \x9c | \x1b\\ | (?=\n|\x1b[^\\]) )
      | \x1b (?P<short> [ -/]{0,2} (?: (?<=[ -/])[0-~] | [0-OQ-WYZ\\`-jl-~] ) )
      | (?P<unfinished>
          \x1b (?: \[[0-?]{0,250}[ -/]{0,2} | []PX^_k][^\x07\x1b\x9c\n]*\x1b? | [ -/]{0,2} ) \Z )
      | [\x05\x1b\x80-\x9f]""",
    re.VERBOSE,
)
_MAX_STRING = 4096
_DROPPED_STRING = "\x1bX"

_SAFE_SHORT = re.compile(r"[78=>DEHMc]|[()*+][0-~]|#[3-8]")
# Printing, reading the screen back, and all window operations but those for the size and the stack of titles.
_UNSAFE_CONTROL = re.compile(r".*i|.*\*y|(?!(?:1[468]|2[23])(?:;\d)*t).*t")
# Locking the keyboard, local echo and the like, and becoming a VT52 or a Tektronix, which read other codes.
_UNSAFE_MODE = re.compile(r"(?!4[hl])[\d;]+[hl]|\?(?:\d*;)*0*(?:2|38)(?:;\d*)*[hl]")
# A title, a web link, a prompt's marks, and questions about colours.
_SAFE_COMMAND = re.compile(r"[012];.*|8;[^;]*;(?:https?://.*)?|133;[A-D](?:;\d*)?|(?:1[012]|4;\d+);\?")

_MODES = re.compile(r"\?([\d;]+)([hl])")
_ON_BY_DEFAULT = {7, 8, 25}
_UNDO = {
    re.compile(pattern): undo
    for pattern, undo in {
        r"\x1b\[[>=][\d;]*u": "\x1b[<99u\x1b[=0u",  # the extended keyboard protocols
        r"\x1b\[>4;[1-9]m": "\x1b[>4m",
        r"\x1b=": "\x1b>",  # the keypad
        r"\x1b\[[\d;]+r": "\x1b7\x1b[r\x1b8",  # the scrolling region
        r"\x1b\[4h": "\x1b[4l",
        r"\x1b\[\d+ q": "\x1b[0 q",  # the cursor's shape
        r"\x1b[()][^B]": "\x1b(B\x0f",  # line-drawing characters
        r"\x1b\]8;.*": "\x1b]8;;\x1b\\",
        r"\x1b\[[\d;:]+m": "\x1b[m",
    }.items()
}


def terminal_variables() -> dict[str, str]:
    """The sandbox may have no definition of the user's own TERM, and every terminal understands this one."""
    return {"TERM": "xterm-256color", "COLORTERM": "truecolor"}


class EscapeFilter:
    def __init__(self) -> None:
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._held = ""
        self._modes: dict[int, bool] = {}
        self._undone_by: dict[re.Pattern[str], str] = {}

    def feed(self, data: bytes) -> bytes:
        text, self._held = self._held + self._decoder.decode(data), ""
        return _SEQUENCE.sub(self._judge, text).encode()

    def _judge(self, found: re.Match[str]) -> str:
        if held := found["unfinished"]:
            if len(held) > _MAX_STRING:  # a final escape may begin its terminator
                held = _DROPPED_STRING + ("\x1b" if held.endswith("\x1b") else "")
            self._held = held
            return ""
        if not _is_safe(found):
            return ""
        if modes := _MODES.fullmatch(found["control"] or ""):
            self._modes |= {int(mode): modes[2] == "h" for mode in modes[1].split(";") if 0 < len(mode) < 5}
        for pattern, undo in _UNDO.items():
            if pattern not in self._undone_by and pattern.fullmatch(found[0]):
                self._undone_by[pattern] = undo
        return found[0]

    def undoing(self) -> bytes:
        """The sequences that restore the terminal's modes. Empty if none changed."""
        undo = "".join(self._undone_by.values())
        changed = [(mode, on) for mode, on in self._modes.items() if on != (mode in _ON_BY_DEFAULT)]
        modes = "".join(f"\x1b[?{mode}{'l' if on else 'h'}" for mode, on in reversed(changed))
        # Terminals keep some of these apart for each of their two screens.
        return (undo + modes + undo if modes else undo).encode()


def _is_safe(found: re.Match[str]) -> bool:
    if found["control"]:
        return not (_UNSAFE_CONTROL.fullmatch(found["control"]) or _UNSAFE_MODE.fullmatch(found["control"]))
    if found["kind"] == "]" and found["end"] in ("\x07", "\x1b\\"):
        command = found["string"]
        return (
            len(command) < _MAX_STRING - 3
            and command.isprintable()
            and bool(_SAFE_COMMAND.fullmatch(command))
        )
    return bool(_SAFE_SHORT.fullmatch(found["short"] or ""))
