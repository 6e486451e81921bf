"""The sandbox's own changes, committed or not."""

from textual.app import ComposeResult
from textual.binding import Binding
from textual.content import Content
from textual.widgets import OptionList

from sandcastle.api.changes import policy_warning
from sandcastle.base.text import counted
from sandcastle.tui.drawing.entries import diff_line
from sandcastle.tui.drawing.lines import one_line, plain
from sandcastle.tui.state.polling import FileChange, by_file
from sandcastle.tui.state.view_state import ScrollPosition
from sandcastle.tui.views.base import KeyedList, TextLine, View
from sandcastle.tui.views.lines_view import Pager


class ChangesView(View):
    BINDINGS = [
        Binding("p", "pull", "Pull"),
        Binding("r", "read", show=False),
        Binding("pageup", "page(-1)", show=False, priority=True),
        Binding("pagedown", "page(1)", "Scroll", key_display="pgup/pgdn", priority=True),
    ]
    _listed: list[FileChange] | None = None

    def compose(self) -> ComposeResult:
        self._summary, self._files, self.diff = TextLine("heading"), KeyedList("upper"), Pager(follows=False)
        yield from (self._summary, self._files, self.diff)

    def take_focus(self) -> None:
        self._files.focus()

    def redraw(self) -> None:
        changes = self.sandbox.changes
        if self.sandbox.activity == "working" or not self.sandbox.connection.background.user_away:
            changes.refresh()
        files = changes.value or []
        shown = next((each for each in files if each.path == changes.path), files[0] if files else None)
        if files is not self._listed:
            self._listed = files
            cursor = str(files.index(shown)) if shown else None
            self._files.show([(str(number), _row(each)) for number, each in enumerate(files)], cursor)
        self._summary.set_text(*self._describe(files))
        lines, changes.path = (shown.lines, shown.path) if shown else ([], None)
        self.diff.show(changes.position, range(len(lines)), lambda n, *how: diff_line(lines[n], *how))

    def _describe(self, files: list[FileChange]) -> list[str | tuple[str, str]]:
        changes, branch = self.sandbox.changes, one_line(self.sandbox.connection.record.branch)
        if changes.error and self.sandbox.running:
            return [(plain(changes.error), "$error")]
        if changes.value is None:
            stopped = self.sandbox.status["state"] == "stopped"
            return [("Press r to read its changes." if stopped else "Reading…", "$muted")]
        if not files:
            return [(f"Nothing has changed on {branch} yet.", "$muted")]
        warning = policy_warning(path for each in files for path in each.paths)
        return [
            (f"{counted(len(files), 'file')} changed on {branch}", "bold"),
            (f"  +{sum(each.added for each in files)}", "$success"),
            (f" -{sum(each.removed for each in files)}", "$error"),
            (f"\n{plain(warning)}" if warning else "", "$warning"),
        ]

    def on_option_list_option_highlighted(self, event: OptionList.OptionHighlighted) -> None:
        if event.option_index < len(files := self._listed or []):
            self.sandbox.changes.path, self.sandbox.changes.position = (
                files[event.option_index].path,
                ScrollPosition((0, 0)),
            )
            self.redraw()

    def action_page(self, count: int) -> None:
        self.diff.action_pages(count)

    def action_pull(self) -> None:
        connection = self.sandbox.connection
        self.jobs.start(f"Pulling {self.sandbox.name}", lambda reporter: connection.sandbox(reporter).pull())

    def action_read(self) -> None:
        sandbox = self.sandbox
        self.jobs.start(
            f"Reading {sandbox.name}",
            lambda reporter: by_file(sandbox.connection.sandbox(reporter).diff()),
            lambda files: setattr(sandbox.changes, "value", files),
        )


def _row(file: FileChange) -> Content:
    counts = (f"{f'+{file.added}':>5}", "$success"), (f" {f'-{file.removed}':<5}", "$error")
    return Content.assemble(*counts, one_line(file.path))
