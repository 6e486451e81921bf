"""The chosen sandbox: a tab for each view, and the view that is open."""

from textual import events
from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical

from sandcastle.api import status_text
from sandcastle.tui.state.jobs import Jobs
from sandcastle.tui.state.sandbox import Box, ViewName
from sandcastle.tui.state.sandbox_list import Fleet
from sandcastle.tui.views.base import Line, View
from sandcastle.tui.views.changes import ChangesView
from sandcastle.tui.views.chat import ChatView
from sandcastle.tui.views.network import NetworkView
from sandcastle.tui.views.ports import PortsView
from sandcastle.tui.views.sidebar import standing
from sandcastle.tui.views.terminal import TerminalView

VIEWS: dict[ViewName, type[View]] = {
    "chat": ChatView,
    "terminal": TerminalView,
    "changes": ChangesView,
    "network": NetworkView,
    "ports": PortsView,
}
_WHAT_IT_IS = (
    "A sandbox is a sealed copy of a repository, on a branch of its own, for an agent to work in.\n\n"
)


class Stage(Vertical):
    def __init__(self, fleet: Fleet, jobs: Jobs) -> None:
        super().__init__()
        self._fleet = fleet
        self.views = {name: view(jobs) for name, view in VIEWS.items()}
        self.view: View | None = None
        self._tabs = {name: Line("tab") for name in VIEWS}
        self._title, self._notice, self._empty = Line("title"), Line("notice"), Line("welcome")

    def compose(self) -> ComposeResult:
        yield Horizontal(*self._tabs.values(), self._title, classes="top")
        yield from (self._notice, self._empty, *self.views.values())

    def redraw(self) -> None:
        box = self._fleet.chosen
        self.view = self.views[box.view] if box else None
        for view in self.views.values():
            view.set_class(view is self.view, "open")
        for number, (name, tab) in enumerate(self._tabs.items(), 1):
            style = "bold $accent" if box and box.view == name else ""
            tab.say((f"F{number} ", "$muted"), (name.capitalize(), style if box else "$muted"))
            tab.set_class(bool(style), "open")
        self._empty.say(*self._first_step())
        self._notice.say(_notice(box) if box else "")
        if box and self.view:
            mark, _, colour = standing(box)
            others = any(each.unseen for each in self._fleet.boxes.values() if each is not box)
            self._title.say(("! " * others, "bold $accent"), (f"{mark} ", colour), (box.name, "bold"))
            self.view.box = box
            self.view.redraw()
        else:
            self._title.say()

    def _first_step(self) -> list[str | tuple[str, str]]:
        if self._fleet.boxes or not self._fleet.loaded:
            return []
        heading = ("No sandboxes yet.\n\n", "bold")
        if self._fleet.repository:
            return [heading, _WHAT_IT_IS, "Press ", ("n", "bold $accent"), " to start one here."]
        return [
            heading,
            _WHAT_IT_IS,
            "Press q, go to a git repository and run ",
            ("sc start", "bold $accent"),
            ".",
        ]

    async def on_click(self, event: events.Click) -> None:
        for name, tab in self._tabs.items():
            if event.widget is tab:
                await self.app.run_action(f"view('{name}')")
        if event.widget is self._title:
            await self.app.run_action("sandboxes")


def _notice(box: Box) -> str:
    match box.status["state"]:
        case "running" | "connecting":
            return ""
        case "unreachable":
            return f"The link to {box.name} is down. Its work goes on; trying again."
        case "creating":
            return f"{box.name} has not finished starting."
        case "removing":
            return f"{box.name} is being removed."
    if box.status.get("stopped_for") == "terminated":
        return str(box.status["warning"])
    state = status_text.state({"stopped_for": None} | box.status)
    return f"{box.name} is {state}. Ctrl+G and then s starts it."
