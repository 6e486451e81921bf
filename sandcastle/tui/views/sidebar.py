"""The sandboxes of every repository, and the keys that start, stop, fork and remove them."""

from collections.abc import Callable

from textual.binding import Binding
from textual.content import Content

from sandcastle.api import status_text
from sandcastle.tui.drawing.lines import one_line
from sandcastle.tui.state.sandbox import Box
from sandcastle.tui.state.sandbox_list import Fleet
from sandcastle.tui.views.base import Rows

WIDTH = 27

_ACTIVITIES = {
    "working": ("●", "working", "$secondary"),
    "waiting": ("◆", "needs you", "$accent"),
    "finished": ("✓", "finished", "$success"),
    None: ("●", "running", "$success"),
}


class Sidebar(Rows):
    BINDINGS = [
        Binding("n", "app.sandbox('create')", "New"),
        Binding("s", "app.sandbox('start')", "Start"),
        Binding("x", "app.sandbox('stop')", "Stop"),
        Binding("f", "app.sandbox('fork')", "Fork"),
        Binding("d", "app.sandbox('remove')", "Remove"),
        Binding("escape", "leave", show=False),
        Binding("j", "cursor_down", show=False),
        Binding("k", "cursor_up", show=False),
        Binding("q", "app.quit", show=False),
    ]

    def __init__(self, fleet: Fleet, leave: Callable[[], None]) -> None:
        super().__init__()
        self._fleet, self._leave = fleet, leave
        self._redrawing = False
        self.styles.width = WIDTH

    def redraw(self) -> None:
        boxes, chosen = self._fleet.boxes.values(), self._fleet.chosen
        self._redrawing = True
        self.show([(box.id, _card(box)) for box in boxes], chosen.id if chosen else None)
        self._redrawing = False
        self.set_class(not boxes, "empty")

    def watch_highlighted(self, highlighted: int | None) -> None:
        """At once, and not by a message, so that the next key acts on the row under the cursor."""
        super().watch_highlighted(highlighted)
        if self.key and not self._redrawing:
            self._fleet.choose(self.key)

    def action_leave(self) -> None:
        self._leave()

    on_option_list_option_selected = action_leave


def standing(box: Box) -> tuple[str, str, str]:
    """A mark, a word and their colour."""
    if box.running:
        return _ACTIVITIES[box.activity]
    state = box.status["state"]
    return "○", state, "$error" if state == "unreachable" else "$muted"


def time_and_money(box: Box) -> str:
    if "cost" not in box.status:
        return ""
    left = status_text.time_left(box.status)
    return " · ".join([*([f"{left} left"] if left else []), status_text.cost(box.status)])


def _card(box: Box) -> Content:
    mark, word, colour = standing(box)
    record, room = box.link.record, WIDTH - 3
    name = Content.assemble((f"{mark} ", colour), (box.name, "bold"), (" !" * box.unseen, "bold $accent"))
    head = name.truncate(room - len(word) - 1, ellipsis=True, pad=True) + Content.assemble(
        (f" {word}", colour)
    )
    host = box.status.get("host", record.placement.on)
    details = [f"{record.repo_name} · {host}", record.branch, time_and_money(box)]
    lines = [
        Content.assemble((f"  {one_line(each)}", "$muted")).truncate(room, ellipsis=True) for each in details
    ]
    return Content("\n").join([head, *lines, Content(" ")])
