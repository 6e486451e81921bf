"""Cuts Markdown into pieces that can be drawn alone, so that a growing reply costs only its last piece."""

import re

MAX_PIECE = 2000
"""In characters. It bounds the time that any text can take to draw."""

_FENCE = re.compile(r" *(`{3,20}(?=[^`]*$)|~{3,20})[\w+#-]{0,30}")


def cut(text: str) -> tuple[str, str, bool] | None:
    """The first piece, the rest, and whether the rest carries on its block. None if it is all one piece."""
    fence, start, after_blank = None, 0, False
    for line in text[: MAX_PIECE + 1].splitlines(keepends=True):
        if start + len(line) > MAX_PIECE:
            if start < MAX_PIECE // 4:
                start = text.rfind(" ", MAX_PIECE // 2, MAX_PIECE) + 1 or MAX_PIECE
            reopened = f"{fence[0].lstrip()}\n" if fence else ""
            return text[:start], reopened + text[start:], True
        if fence:
            if line.strip().startswith(fence[1]) and not line.strip().strip(fence[1][0]):
                fence = None
        elif after_blank and not line[0].isspace() and text[:start].strip():
            return text[:start], text[start:], False
        else:
            fence = _FENCE.match(line)
        start, after_blank = start + len(line), not line.strip()
    return None
