"""How each entry of a transcript, and each line of a diff, is drawn."""

import dataclasses
import functools
from collections.abc import Callable

from rich.cells import chop_cells
from rich.segment import Segment
from rich.style import Style
from rich.text import Text
from textual.strip import Strip

from sandcastle.tui.drawing.lines import clipped, draw, hanging, one_line, output_lines, row
from sandcastle.tui.drawing.theme import Look
from sandcastle.tui.state.transcript import Entry

_FOLDED_LINES = {"tool": 2, "shell": 20, "diff": 16}
_FOLDED_BY_DEFAULT = 12
_UNFOLDED_LINES = 500


def diff_line(line: str, width: int, look: Look) -> list[Strip]:
    """A long one is wrapped, so that no change hides past the edge."""
    style = {
        "+": Style(color=look.good, bgcolor=look.added),
        "-": Style(color=look.bad, bgcolor=look.removed),
        "@": Style(color=look.blue),
        " ": Style(),
    }.get(line[:1], Style(color=look.muted))
    parts = chop_cells(clipped(line.removesuffix("\r")), max(width, 2)) or [""]
    return [Strip([Segment(part, style)]).extend_cell_length(width, style) for part in parts]


def entry_lines(entry: Entry, width: int, look: Look, *, unfolded: bool) -> list[Strip]:
    content = entry.kind, entry.text, entry.title, entry.output, entry.state, entry.has_diff
    lines = _drawn(_Pen(width, look, unfolded), *content)
    return lines if entry.joined or not lines else [Strip([]), *lines]


@dataclasses.dataclass(frozen=True)
class _Pen:
    width: int
    look: Look
    unfolded: bool

    def limit(self, kind: str) -> int:
        return _UNFOLDED_LINES if self.unfolded else _FOLDED_LINES.get(kind, _FOLDED_BY_DEFAULT)

    def more(self, count: int) -> list[Strip]:
        return [row((f"… {count:,} more lines", f"italic {self.look.muted}"), width=self.width - 4)]

    def some(self, lines: list[str], limit: int, drawer: Callable[[str], list[Strip]]) -> list[Strip]:
        drawn: list[Strip] = []
        for number, line in enumerate(lines):
            if len(drawn) >= limit and len(lines) - number > 1:
                return drawn + self.more(len(lines) - number)
            drawn += drawer(line)
        return drawn

    def block(self, mark: str, colour: str, lines: list[str], style: str = "", kind: str = "") -> list[Strip]:
        def wrap(line: str) -> list[Strip]:
            return draw(Text(clipped(line), style, overflow="fold"), self.width - len(mark))

        return hanging(Text.assemble((mark, colour)), self.some(lines, self.limit(kind), wrap))


@functools.lru_cache(maxsize=512)
def _drawn(
    pen: _Pen, kind: str, text: str, title: str, output: str, state: str, has_diff: bool
) -> list[Strip]:
    look = pen.look
    match kind:
        case "text":
            from sandcastle.tui.drawing.markdown import markdown_lines

            return hanging(Text("  "), markdown_lines(text, pen.width - 2, look))
        case "prompt":
            said = pen.block("> ", f"bold {look.accent}", text.strip().split("\n"))
            return [
                line.extend_cell_length(pen.width).apply_style(Style(bgcolor=look.panel)) for line in said
            ]
        case "tool":
            said_lines = [] if has_diff and not pen.unfolded else output_lines(output)
            return _call(pen, (f"{one_line(title)} ", "bold"), text, state) + _tool_output(pen, said_lines)
        case "shell":
            return _call(pen, ("! ", f"bold {look.accent}"), text, state) + _last_output(
                pen, output_lines(output)
            )
        case "diff":
            return _diff(pen, title, text.rstrip("\n").split("\n"))
        case "question":
            asked = pen.block("? ", f"bold {look.blue}", text.split("\n"), "bold")
            return asked + pen.block("  └ ", look.muted, output.split("\n"))
        case "note":
            return pen.block("  ", "", text.split("\n"), f"italic {look.muted}")
    return pen.block("✗ ", look.bad, text.split("\n"), look.bad)


def _call(pen: _Pen, name: tuple[str, str], text: str, state: str) -> list[Strip]:
    look = pen.look
    mark = {"running": ("○ ", look.accent), "done": ("● ", look.good), "failed": ("✗ ", look.bad)}[state]
    head = row(mark, name, one_line(text), width=pen.width)
    return [
        head,
        *(pen.block("  ", "", text.split("\n")) if pen.unfolded and head.text.endswith("…") else []),
    ]


def _tool_output(pen: _Pen, lines: list[str]) -> list[Strip]:
    muted = pen.look.muted
    if pen.unfolded:
        return pen.block("  └ ", muted, lines)
    cut = pen.some(lines, pen.limit("tool"), lambda line: [row((clipped(line), muted), width=pen.width - 4)])
    return hanging(Text.assemble(("  └ ", muted)), cut)


def _last_output(pen: _Pen, lines: list[str]) -> list[Strip]:
    """Of the user's own command, the end matters most."""
    limit, drawn = pen.limit("shell"), list[Strip]()
    while lines and len(drawn) < limit:
        drawn[:0] = draw(Text(clipped(lines.pop()), overflow="fold"), pen.width - 4)
    return hanging(Text.assemble(("  └ ", pen.look.muted)), (pen.more(len(lines)) if lines else []) + drawn)


def _diff(pen: _Pen, path: str, lines: list[str]) -> list[Strip]:
    look, width, signs = pen.look, pen.width - 4, [line[:1] for line in lines]
    counts = (f" +{signs.count('+')}", look.good), (f" -{signs.count('-')}", look.bad)
    hunks = pen.some(lines, pen.limit("diff"), lambda line: diff_line(line, width, look))
    return hanging(Text("    "), [row((one_line(path), "bold"), *counts, width=width), *hunks])
