"""Puts the views together, and owns the keys that work everywhere."""

import importlib
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from textual import events
from textual.app import App, ComposeResult, SystemCommand
from textual.binding import Binding
from textual.screen import Screen
from textual.widgets import Footer

from sandcastle.tui import palette
from sandcastle.tui.drawing.lines import one_line, plain
from sandcastle.tui.drawing.theme import DARK, LIGHT
from sandcastle.tui.state import preferences
from sandcastle.tui.state.background import Background
from sandcastle.tui.state.jobs import Jobs
from sandcastle.tui.state.sandbox import Box, ViewName
from sandcastle.tui.state.sandbox_list import Fleet
from sandcastle.tui.views.approvals import HeldBar
from sandcastle.tui.views.dialogs import Choose
from sandcastle.tui.views.lifecycle import Lifecycle
from sandcastle.tui.views.progress import Progress
from sandcastle.tui.views.sidebar import Sidebar
from sandcastle.tui.views.tabs import VIEWS, Stage
from sandcastle.tui.views.terminal import Glass

_QUIET_SECONDS = 2
"""Between two alerts about one sandbox, which could otherwise flood the screen with them."""
_IMPORTED_LATE = ("tui.drawing.markdown", "api.approvals", "audit.report.calls")
"""The first paint does not need these. The event loop will, so a thread has them ready by then."""


class Tui(App[None]):
    TITLE = "sandcastle"
    CSS_PATH = "app.tcss"
    AUTO_FOCUS = None
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (108, "-wide")]
    BINDINGS = [
        Binding("ctrl+g", "sandboxes", "Sandboxes", priority=True),
        Binding("f8", "held", show=False, priority=True),
        *(
            Binding(f"f{n},alt+{n}", f"view('{name}')", show=False, priority=True)
            for n, name in enumerate(VIEWS, 1)
        ),
        *(Binding(str(n), f"view('{name}')", show=False) for n, name in enumerate(VIEWS, 1)),
        Binding("ctrl+q", "quit", "Quit", priority=True),
    ]

    def __init__(self, folder: Path, sandbox_id: str | None = None) -> None:
        super().__init__()
        self._folder, self._sandbox_id = folder, sandbox_id
        self._preferences = preferences.load()
        for look in (DARK, LIGHT):
            self.register_theme(look.theme())
        self.theme = (DARK if self._preferences.dark else LIGHT).name
        self.animation_level = "none"
        self._quiet_until: dict[tuple[str, bool], float] = {}

    def compose(self) -> ComposeResult:
        self.background = Background(
            lambda text: self.notify(plain(text), severity="error", markup=False, timeout=20)
        )
        self.fleet = Fleet(self.background, self._alert, self._folder, self._sandbox_id)
        self._progress = Progress()
        self.jobs = Jobs(self.background, self._progress)
        self._lifecycle = Lifecycle(self.fleet, self.jobs, self.push_screen)
        self.sidebar, self.stage = Sidebar(self.fleet, self._enter_view), Stage(self.fleet, self.jobs)
        self._held = HeldBar(self.fleet, self.jobs)
        yield from (self.sidebar, self.stage, self._progress, self._held, Footer())

    def on_mount(self) -> None:
        self.run_worker(self.background.serve(self._redraw))

    def on_unmount(self) -> None:
        self.fleet.close()

    def _redraw(self) -> None:
        if not self.is_running or self._exit:
            return
        if (box := self.fleet.chosen) and self.app_focus:
            box.unseen = False
        view = self.stage.view
        self.sidebar.redraw()
        self.stage.redraw()
        self._progress.redraw(self.jobs.active)
        self._held.redraw()
        if bool(view) != bool(self.stage.view):
            self.refresh_bindings()
            self.call_after_refresh(self.background.run, _import_the_rest)
        if not self.stage.view and self.fleet.loaded:
            self.sidebar.focus()
        elif self.stage.view is not view and (view is None or not self.sidebar.has_focus):
            self._enter_view()

    def _enter_view(self) -> None:
        if self.stage.view:
            self.stage.view.enter()

    def _alert(self, box: Box, news: str, shown_by: object) -> None:
        showing = {"chat": box.chat, "terminal": box.terminals.current}.get(box.view)
        if shown_by and shown_by is showing and box is self.fleet.chosen and self.app_focus:
            return
        box.unseen = True
        if time.monotonic() < self._quiet_until.get((box.id, bool(news)), 0):
            return
        self._quiet_until[box.id, bool(news)] = time.monotonic() + _QUIET_SECONDS
        self.bell()
        if news:
            self.notify(one_line(news), title=box.name, markup=False)

    async def on_event(self, event: events.Event) -> None:
        if isinstance(event, events.InputEvent | events.AppFocus) and hasattr(self, "background"):
            self.background.note_input()
        await super().on_event(event)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "command_palette":
            return not isinstance(self.focused, Glass)  # there, Ctrl+P is the shell's
        if action == "sandbox" and not self.fleet.chosen:
            return parameters == ("create",)
        return action not in ("view", "sandboxes", "held") or len(self.screen_stack) == 1

    def get_system_commands(self, screen: Screen[Any]) -> Iterator[SystemCommand]:
        return palette.commands(self)

    def action_view(self, name: ViewName) -> None:
        if box := self.fleet.chosen:
            box.view = name
            self._redraw()
            self._enter_view()

    def action_sandboxes(self) -> None:
        if self.sidebar.has_focus:
            self._enter_view()
        else:
            self.screen.set_focus(self.sidebar)

    def action_sandbox(self, verb: str) -> None:
        getattr(self._lifecycle, verb)(self.fleet.chosen)

    def action_held(self) -> None:
        self._held.ask()

    def action_toggle_dark(self) -> None:
        self._preferences.dark = not self._preferences.dark
        self.theme = (DARK if self._preferences.dark else LIGHT).name
        self.background.run(lambda: preferences.save(self._preferences))

    async def action_quit(self) -> None:
        unfinished = [job.title for job in self.jobs.active]
        unfinished += [
            f"Sending a message to {box.name}" for box in self.fleet.boxes.values() if box.chat.sending
        ]
        if unfinished:
            self.push_screen(Choose("Quitting cuts this short", {"Quit": self.exit}, "\n".join(unfinished)))
        else:
            self.exit()


def _import_the_rest() -> None:
    for name in _IMPORTED_LATE:
        importlib.import_module(f"sandcastle.{name}")
