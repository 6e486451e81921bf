from rich.cells import chop_cells
from rich.segment import Segment
from rich.style import Style
from textual.strip import Strip

from sandcastle.tui.drawing.lines import clipped
from sandcastle.tui.drawing.look import Look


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
