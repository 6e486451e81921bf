"""How each entry of a transcript looks."""

import functools

from rich.style import Style
from rich.text import Text
from textual.strip import Strip

from sandcastle.tui.drawing.diffs import diff_line
from sandcastle.tui.drawing.lines import clipped, draw, hanging, one_line, output_lines, row
from sandcastle.tui.drawing.look import Look
from sandcastle.tui.state.transcript import Entry, Kind

_FOLDED_LINES = {"prompt": 12, "tool": 2, "shell": 20, "diff": 16, "error": 12}
_UNFOLDED_LINES = 500


def entry_lines(entry: Entry, width: int, look: Look, *, unfolded: bool) -> list[Strip]:
    shown = _UNFOLDED_LINES if unfolded else _FOLDED_LINES.get(entry.kind, 12)
    lines = _lines(entry.kind, entry.text, entry.title, entry.output, entry.state, shown, width, look)
    return lines if entry.joined or not lines else [Strip([]), *lines]


@functools.lru_cache(maxsize=512)
def _lines(
    kind: Kind, text: str, title: str, output: str, state: str, shown: int, width: int, look: Look
) -> list[Strip]:
    def marked(mark: str, colour: str, body: list[Strip]) -> list[Strip]:
        return hanging(Text.assemble((mark, colour)), body)

    def wrapped(lines: list[str], style: str, indent: int = 2) -> list[Strip]:
        drawn: list[Strip] = []
        for number, line in enumerate(lines):
            if len(drawn) >= shown and len(lines) - number > 1:
                return [*drawn, more(len(lines) - number)]
            drawn += draw(Text(clipped(line), style, overflow="fold"), width - indent)
        return drawn

    def more(count: int) -> Strip:
        return row((f"… {count:,} more lines", f"italic {look.muted}"), width=width)

    match kind:
        case "text":
            from sandcastle.tui.drawing.markdown import markdown_lines

            return marked("  ", "", markdown_lines(text, width - 2, look))
        case "prompt":
            band = Style(bgcolor=look.panel)
            said = marked("> ", f"bold {look.accent}", wrapped(text.strip().split("\n"), ""))
            return [line.extend_cell_length(width).apply_style(band) for line in said]
        case "tool" | "shell":
            colour = {"running": look.accent, "done": look.good, "failed": look.bad}[state]
            name = (f"{one_line(title)} ", "bold") if kind == "tool" else ("! ", f"bold {look.accent}")
            head = [row(("○ " if state == "running" else "● ", colour), name, one_line(text), width=width)]
            said_lines = output_lines(output)
            if shown == _UNFOLDED_LINES and len(f"● {title} {text}".replace("\n", " " * width)) > width:
                head += marked("  ", "", wrapped(text.split("\n"), ""))
            if kind == "shell" and len(said_lines) > shown:  # the end of a command matters most
                head += marked("  ", "", [more(len(said_lines) - shown)])
                said_lines = said_lines[-shown:]
            if shown == _UNFOLDED_LINES:
                return head + marked("  └ ", look.muted, wrapped(said_lines, "", 4))
            style = look.muted if kind == "tool" else ""
            body = [
                row((one_line(line) if kind == "tool" else clipped(line), style), width=width - 4)
                for line in said_lines[:shown]
            ]
            body += [more(len(said_lines) - shown)] if len(said_lines) > shown else []
            return head + marked("  └ ", look.muted, body)
        case "diff":
            lines = text.rstrip("\n").split("\n")
            signs = [line[:1] for line in lines]
            counts = (f" +{signs.count('+')}", look.good), (f" -{signs.count('-')}", look.bad)
            body = [row((one_line(title), "bold"), *counts, width=width - 4)]
            body += [part for line in lines[:shown] for part in diff_line(line, width - 4, look)]
            return marked("    ", "", body + ([more(len(lines) - shown)] if len(lines) > shown else []))
        case "question":
            asked = marked("? ", f"bold {look.blue}", wrapped(text.split("\n"), "bold"))
            return asked + marked("  └ ", look.muted, wrapped(output.split("\n"), "", 4))
        case "note":
            return marked("  ", "", wrapped(text.split("\n"), f"italic {look.muted}"))
        case "error":
            return marked("✗ ", look.bad, wrapped(text.split("\n"), look.bad))
