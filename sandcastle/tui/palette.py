"""The command palette: everything that a key does, by name."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING

from textual.app import SystemCommand

from sandcastle.tui.views.tabs import VIEWS

if TYPE_CHECKING:
    from sandcastle.tui.app import Tui

_VIEW_COMMANDS = (
    ("chat", "conversations", "Conversations", "Switch to another, or begin one with either agent"),
    ("chat", "model", "Choose the model", "For this conversation, from the next message"),
    ("chat", "unfold", "Fold or unfold", "Tool calls, their output and long diffs"),
    ("terminal", "new", "New terminal", "A shell, or an agent's own interface"),
    ("changes", "pull", "Pull", "Bring the sandbox's commits to this machine"),
)
_SANDBOX_COMMANDS = (
    ("start", "Resume it, with its files as they were"),
    ("stop", "End its processes, and keep its files"),
    ("fork", "Start another from its present files"),
    ("remove", "Save its work here, then delete it"),
)


def commands(app: "Tui") -> Iterator[SystemCommand]:
    def in_view(view: str, action: str) -> Callable[[], object]:
        async def run() -> None:
            await app.run_action(f"view('{view}')")
            await app.run_action(action, app.tabs.view)

        return run

    yield SystemCommand("New sandbox", "From this repository's HEAD", partial(app.action_sandbox, "create"))
    if sandbox := app.sandboxes.selected:
        for verb, purpose in _SANDBOX_COMMANDS:
            yield SystemCommand(
                f"{verb.capitalize()} {sandbox.name}", purpose, partial(app.action_sandbox, verb)
            )
        for number, name in enumerate(VIEWS, 1):
            yield SystemCommand(f"Show {name}", f"F{number}", partial(app.action_view, name))
        for view, action, title, purpose in _VIEW_COMMANDS:
            yield SystemCommand(title, purpose, in_view(view, action))
    for other in app.sandboxes.by_id.values():
        if other is not sandbox:
            yield SystemCommand(
                f"Go to {other.name}", "Another sandbox", partial(app.sandboxes.select, other.id)
            )
    yield SystemCommand("Switch theme", "Between dark and light", app.action_toggle_dark)
    yield SystemCommand("Quit", "The sandboxes and their agents carry on", app.action_quit)
