"""Terminal tabs. Every key goes to the program, but for the few that the footer names."""

from collections.abc import Callable
from functools import partial
from typing import Literal

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding
from textual.color import Color

from host_agent.api.agent_settings import TITLES
from sandcastle.tui.drawing.lines import plain
from sandcastle.tui.drawing.theme import look_of
from sandcastle.tui.state.keys import key_bytes, mouse_bytes, paste_bytes
from sandcastle.tui.state.terminal import Terminal
from sandcastle.tui.views.base import Line, View
from sandcastle.tui.views.dialogs import Choose
from sandcastle.tui.views.lines_view import LinesView, reversed_between


class Glass(LinesView, can_focus=True):
    ALLOW_SELECT = False
    terminal: Terminal | None = None

    def redraw(self) -> None:
        if not (self.terminal and self.size):
            return
        look = look_of(self.app.current_theme)
        colours = Color.parse(look.text).rgb, Color.parse(look.background).rgb
        self.terminal.show((self.size.height, self.size.width), colours)
        frame = self.terminal.frame
        rows = list(frame.rows) if frame else []
        if frame and frame.cursor and self.has_focus and self.terminal.ended is None:
            x, y = frame.cursor
            rows[y] = reversed_between(rows[y], x, x + 1 + (rows[y].crop(x, x + 2).text[1:] == ""))
        self.paint(rows)

    on_resize = on_focus = on_blur = redraw

    @property
    def _modes(self) -> frozenset[int]:
        return self.terminal.frame.modes if self.terminal and self.terminal.frame else frozenset()

    def _send(self, event: events.Event, data: bytes) -> None:
        if self.terminal and self.terminal.ended is None:
            event.stop()
            event.prevent_default()
            self.terminal.send(data)

    def on_key(self, event: events.Key) -> None:
        self._send(event, key_bytes(event.key, event.character, self._modes))

    def on_paste(self, event: events.Paste) -> None:
        self._send(event, paste_bytes(event.text, self._modes))

    def _point(
        self, action: Literal["press", "release", "move"], button: int, event: events.MouseEvent
    ) -> None:
        x, y = event.get_content_offset_capture(self).clamp(self.size.width, self.size.height)
        self._send(event, mouse_bytes(action, button, x, y, self._modes))

    def on_mouse_down(self, event: events.MouseDown) -> None:
        self.capture_mouse()
        self._point("press", (event.button - 1) % 4, event)

    def on_mouse_up(self, event: events.MouseUp) -> None:
        self.release_mouse()
        self._point("release", max(event.button - 1, 0), event)

    def on_mouse_move(self, event: events.MouseMove) -> None:
        self._point("move", (event.button - 1) % 4, event)

    def on_mouse_scroll_up(self, event: events.MouseScrollUp) -> None:
        self._point("press", 64, event)

    def on_mouse_scroll_down(self, event: events.MouseScrollDown) -> None:
        self._point("press", 65, event)


class TerminalView(View):
    BINDINGS = [
        Binding("f6", "next", "Next tab", priority=True),
        Binding("f7", "new", "New tab", priority=True),
        Binding("enter", "reopen", show=False),
    ]

    def compose(self) -> ComposeResult:
        self._tabs, self.glass, self._ended = Line("tabs"), Glass(), Line("notice")
        yield from (self._tabs, self.glass, self._ended)

    def enter(self) -> None:
        self.glass.focus()

    def redraw(self) -> None:
        terminals = self.box.terminals
        terminals.tidy()
        current = self.glass.terminal = terminals.current
        self._tabs.say(
            *((f" {name} ", "bold $accent" if name == current.name else "$muted") for name in terminals.tabs),
            ("  connecting…" * (self.box.running and not current.frame and current.ended is None), "$muted"),
        )
        ended = current.ended
        self._ended.say("" if ended is None else f"{plain(ended) or 'It has ended.'}\nEnter opens it again.")
        self.glass.redraw()

    def on_click(self, event: events.Click) -> None:
        if event.widget is self._tabs:
            self.action_new()

    def action_next(self) -> None:
        self.box.terminals.next()

    def action_reopen(self) -> None:
        self.box.terminals.open(self.box.terminals.current.name)

    def action_new(self) -> None:
        terminals = self.box.terminals
        choices: dict[str, Callable[[], object]] = {"Another shell": terminals.open}
        choices |= {
            f"{title}'s own interface": partial(terminals.open, agent) for agent, title in TITLES.items()
        }
        choices |= {f"Go to {name}": partial(terminals.open, name) for name in terminals.tabs}
        self.app.push_screen(Choose(f"Terminals in {self.box.name}", choices, cursor=0))
