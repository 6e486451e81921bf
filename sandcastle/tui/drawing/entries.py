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
from sandcastle.tui.drawing.theme import ColourScheme
from sandcastle.tui.state.transcript import Entry

_FOLDED_LINES = {"tool": 2, "shell": 20, "diff": 16}
_FOLDED_BY_DEFAULT = 12
_UNFOLDED_LINES = 500


def diff_line(line: str, width: int, scheme: ColourScheme) -> list[Strip]:
    """A long line is wrapped, so that no change is hidden past the edge."""
    style = {
        "+": Style(color=scheme.good, bgcolor=scheme.added),
        "-": Style(color=scheme.bad, bgcolor=scheme.removed),
        "@": Style(color=scheme.blue),
        " ": Style(),
    }.get(line[:1], Style(color=scheme.muted))
    parts = chop_cells(clipped(line.removesuffix("\r")), max(width, 2)) or [""]
    return [Strip([Segment(part, style)]).extend_cell_length(width, style) for part in parts]


def entry_lines(entry: Entry, width: int, scheme: ColourScheme, *, unfolded: bool) -> list[Strip]:
    content = entry.kind, entry.text, entry.title, entry.output, entry.state, entry.has_diff
    lines = _drawn(_Layout(width, scheme, unfolded), *content)
    return lines if entry.joined or not lines else [Strip([]), *lines]


@dataclasses.dataclass(frozen=True)
class _Layout:
    width: int
    scheme: ColourScheme
    unfolded: bool

    def limit(self, kind: str) -> int:
        return _UNFOLDED_LINES if self.unfolded else _FOLDED_LINES.get(kind, _FOLDED_BY_DEFAULT)

    def more(self, count: int) -> list[Strip]:
        return [row((f"… {count:,} more lines", f"italic {self.scheme.muted}"), width=self.width - 4)]

    def limited(self, lines: list[str], limit: int, drawer: Callable[[str], list[Strip]]) -> list[Strip]:
        drawn: list[Strip] = []
        for number, line in enumerate(lines):
            if len(drawn) >= limit and len(lines) - number > 1:
                return drawn + self.more(len(lines) - number)
            drawn += drawer(line)
        return drawn

    def block(self, mark: str, colour: str, lines: list[str], style: str = "", kind: str = "") -> list[Strip]:
        def wrap(line: str) -> list[Strip]:
            return draw(Text(clipped(line), style, overflow="fold"), self.width - len(mark))

        return hanging(Text.assemble((mark, colour)), self.limited(lines, self.limit(kind), wrap))


@functools.lru_cache(maxsize=512)
def _drawn(
    layout: _Layout, kind: str, text: str, title: str, output: str, state: str, has_diff: bool
) -> list[Strip]:
    scheme = layout.scheme
    match kind:
        case "text":
            # Loads the Markdown parser and Pygments, which are slow to import.
            from sandcastle.tui.drawing.markdown import markdown_lines

            return hanging(Text("  "), markdown_lines(text, layout.width - 2, scheme))
        case "prompt":
            block = layout.block("> ", f"bold {scheme.accent}", text.strip().split("\n"))
            return [
                line.extend_cell_length(layout.width).apply_style(Style(bgcolor=scheme.panel))
                for line in block
            ]
        case "tool":
            shown_output = [] if has_diff and not layout.unfolded else output_lines(output)
            return _call(layout, (f"{one_line(title)} ", "bold"), text, state) + _tool_output(
                layout, shown_output
            )
        case "shell":
            return _call(layout, ("! ", f"bold {scheme.accent}"), text, state) + _last_output(
                layout, output_lines(output)
            )
        case "diff":
            return _diff(layout, title, text.rstrip("\n").split("\n"))
        case "question":
            asked = layout.block("? ", f"bold {scheme.blue}", text.split("\n"), "bold")
            return asked + layout.block("  └ ", scheme.muted, output.split("\n"))
        case "note":
            return layout.block("  ", "", text.split("\n"), f"italic {scheme.muted}")
    return layout.block("✗ ", scheme.bad, text.split("\n"), scheme.bad)


def _call(layout: _Layout, name: tuple[str, str], text: str, state: str) -> list[Strip]:
    scheme = layout.scheme
    mark = {"running": ("○ ", scheme.accent), "done": ("● ", scheme.good), "failed": ("✗ ", scheme.bad)}[
        state
    ]
    head = row(mark, name, one_line(text), width=layout.width)
    return [
        head,
        *(layout.block("  ", "", text.split("\n")) if layout.unfolded and head.text.endswith("…") else []),
    ]


def _tool_output(layout: _Layout, lines: list[str]) -> list[Strip]:
    muted = layout.scheme.muted
    if layout.unfolded:
        return layout.block("  └ ", muted, lines)
    cut = layout.limited(
        lines, layout.limit("tool"), lambda line: [row((clipped(line), muted), width=layout.width - 4)]
    )
    return hanging(Text.assemble(("  └ ", muted)), cut)


def _last_output(layout: _Layout, lines: list[str]) -> list[Strip]:
    """The last lines of a `!command`'s output, since they matter most."""
    limit, drawn = layout.limit("shell"), list[Strip]()
    while lines and len(drawn) < limit:
        drawn[:0] = draw(Text(clipped(lines.pop()), overflow="fold"), layout.width - 4)
    return hanging(
        Text.assemble(("  └ ", layout.scheme.muted)), (layout.more(len(lines)) if lines else []) + drawn
    )


def _diff(layout: _Layout, path: str, lines: list[str]) -> list[Strip]:
    scheme, width, signs = layout.scheme, layout.width - 4, [line[:1] for line in lines]
    counts = (f" +{signs.count('+')}", scheme.good), (f" -{signs.count('-')}", scheme.bad)
    hunks = layout.limited(lines, layout.limit("diff"), lambda line: diff_line(line, width, scheme))
    return hanging(Text("    "), [row((one_line(path), "bold"), *counts, width=width), *hunks])
