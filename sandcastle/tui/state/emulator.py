"""A terminal's screen, on libghostty-vt. Only characters and their colours come out of it.

The library is given no way to reach the clipboard, files or links, so those sequences do nothing.
"""

import itertools
import weakref
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from pyghostty import Terminal, ffi, lib
from pyghostty.core import init_sized
from rich.cells import cell_len
from rich.color import Color
from rich.segment import Segment
from rich.style import Style
from textual.strip import Strip

# A cell is 64 bits, laid out as `ghostty_type_json()` says for the pinned version.
_CLUSTER, _BLANK_PALETTE, _BLANK_RGB = 1, 2, 3
_WIDE, _AFTER_WIDE = 1, 2
_MAX_CLUSTER = 16
_MOUSE_MODES = (1003, 1002, 1000)

type Rgb = tuple[int, int, int]


@dataclass(frozen=True)
class Frame:
    rows: list[Strip]
    cursor: tuple[int, int] | None
    """Column and row, if it is visible."""
    modes: frozenset[int]
    """The enabled private modes that affect input."""


class Emulator:
    """Not thread-safe."""

    def __init__(
        self,
        size: tuple[int, int],
        colours: tuple[Rgb, Rgb],
        reply: Callable[[bytes], None],
        bell: Callable[[], None],
    ) -> None:
        """`colours` are the foreground and background, which programs query to detect a light theme."""
        # Sessions run under tmux, which keeps the scrollback and gives it back after a reconnection.
        self._terminal = Terminal(size[1], size[0], scrollback=0, fg=colours[0], bg=colours[1])
        self._terminal._free.atexit = False  # a thread may still be drawing as the process exits
        self._terminal.on_reply(reply)
        self._handle = self._terminal._t[0]
        self._bell = ffi.callback("GhosttyTerminalBellFn", lambda *_: bell())
        lib.ghostty_terminal_set(self._handle, lib.GHOSTTY_TERMINAL_OPT_BELL, self._bell)
        no_room = ffi.new("uint64_t*", 0)
        lib.ghostty_terminal_set(self._handle, lib.GHOSTTY_TERMINAL_OPT_KITTY_IMAGE_STORAGE_LIMIT, no_room)
        self._state = self._new("GhosttyRenderState", "render_state")
        self._row = self._new("GhosttyRenderStateRowIterator", "render_state_row_iterator")
        self._cells = self._new("GhosttyRenderStateRowCells", "render_state_row_cells")
        self._rows: dict[int, Strip] = {}

    def _new(self, kind: str, prefix: str) -> Any:
        pointer = ffi.new(f"{kind}*")
        getattr(lib, f"ghostty_{prefix}_new")(ffi.NULL, pointer)
        weakref.finalize(self, getattr(lib, f"ghostty_{prefix}_free"), pointer[0]).atexit = False
        return pointer

    def feed(self, data: bytes) -> None:
        self._terminal.feed(data)

    def resize(self, size: tuple[int, int]) -> None:
        self._terminal.resize(size[1], size[0])

    def frame(self) -> Frame:
        """A row that has not changed is the same object as in the last frame."""
        terminal, y = self._terminal, ffi.new("uint16_t*")
        lib.ghostty_render_state_update(self._state[0], self._handle)
        lib.ghostty_render_state_get(self._state[0], lib.GHOSTTY_RENDER_STATE_DATA_ROW_ITERATOR, self._row)
        while lib.ghostty_render_state_row_iterator_next_dirty(self._row[0], y):
            self._rows[y[0]] = self._read_row()
        lib.ghostty_render_state_clean(self._state[0])
        return Frame(
            [self._rows[number] for number in range(terminal.size[1])],
            terminal.cursor if terminal.get("cursor_visible", "bool") else None,
            frozenset(filter(terminal.mode, (1, 1006, 2004, *_MOUSE_MODES))),
        )

    def _read_row(self) -> Strip:
        view = ffi.new("GhosttyCellsView*")
        lib.ghostty_render_state_row_get(self._row[0], lib.GHOSTTY_RENDER_STATE_ROW_DATA_CELLS_RAW, view)
        lib.ghostty_render_state_row_get(self._row[0], lib.GHOSTTY_RENDER_STATE_ROW_DATA_CELLS, self._cells)
        segments = []
        for _, group in itertools.groupby(enumerate(ffi.unpack(view.ptr, view.len)), key=_style_key):
            run = list(group)
            segments.append(Segment("".join(itertools.starmap(self._text, run)), self._style(*run[0])))
        return Strip(segments)

    def _cell_data(self, x: int, what: int, answer: Any) -> Any:
        lib.ghostty_render_state_row_cells_select(self._cells[0], x)
        lib.ghostty_render_state_row_cells_get(self._cells[0], what, answer)
        return answer

    def _text(self, x: int, cell: int) -> str:
        content, code, wide = cell & 3, cell >> 2 & 0x1FFFFF, cell >> 42 & 3
        if wide == _AFTER_WIDE:
            return ""
        if content >= _BLANK_PALETTE or not code:
            return " "
        text, width = chr(code), 2 if wide == _WIDE else 1
        if content == _CLUSTER:
            count = self._cell_data(
                x, lib.GHOSTTY_RENDER_STATE_ROW_CELLS_DATA_GRAPHEMES_LEN, ffi.new("uint32_t*")
            )[0]
            codes = self._cell_data(
                x, lib.GHOSTTY_RENDER_STATE_ROW_CELLS_DATA_GRAPHEMES_BUF, ffi.new("uint32_t[]", count)
            )
            whole = "".join(map(chr, codes[0 : min(count, _MAX_CLUSTER)]))
            text = whole if whole.isprintable() and cell_len(whole) == width else text
        elif 32 <= code < 127:
            return text
        # Private-use characters are the icons of patched fonts.
        shown = (text.isprintable() or "\ue000" <= text <= "\uf8ff") and cell_len(text) <= width
        return text + " " * (width - cell_len(text)) if shown else " " * width

    def _style(self, x: int, cell: int) -> Style | None:
        if cell & 3 == _BLANK_PALETTE:
            return Style(bgcolor=Color.from_ansi(cell >> 2 & 255))
        if cell & 3 == _BLANK_RGB:
            return Style(bgcolor=Color.from_rgb(cell >> 2 & 255, cell >> 10 & 255, cell >> 18 & 255))
        if not cell >> 26 & 0xFFFF:
            return None
        style = self._cell_data(x, lib.GHOSTTY_RENDER_STATE_ROW_CELLS_DATA_STYLE, init_sized("GhosttyStyle"))
        return Style(
            color=_colour(style.fg_color),
            bgcolor=_colour(style.bg_color),
            bold=style.bold,
            dim=style.faint,
            italic=style.italic,
            underline=bool(style.underline),
            reverse=style.inverse,
            conceal=style.invisible,
            strike=style.strikethrough,
        )


def _style_key(numbered: tuple[int, int]) -> int:
    """A key that is equal for cells of the same style."""
    cell = numbered[1]
    return -(cell & 0x3FFFFFF) if cell & 3 >= _BLANK_PALETTE else cell >> 26 & 0xFFFF


def _colour(colour: Any) -> Color | None:
    if colour.tag == lib.GHOSTTY_STYLE_COLOR_PALETTE:
        return Color.from_ansi(colour.value.palette)
    if colour.tag == lib.GHOSTTY_STYLE_COLOR_RGB:
        return Color.from_rgb(colour.value.rgb.r, colour.value.rgb.g, colour.value.rgb.b)
    return None
