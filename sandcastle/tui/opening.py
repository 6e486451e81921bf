"""Runs the TUI on this process's terminal."""

import gc
import os
import signal
from pathlib import Path


def has_terminal() -> bool:
    return all(map(os.isatty, (0, 1, 2))) and os.environ.get("TERM") != "dumb"


def open_tui(name: str | None) -> int:
    """On the sandbox of that name, if one is given. Returns the exit code."""
    # What is imported lives for good, and each full collection that looked at it would be a pause.
    gc.disable()
    from sandcastle.api.lookup import find_record
    from sandcastle.tui.app import Tui

    gc.freeze()
    gc.enable()
    app = Tui(Path.cwd(), find_record(name, Path.cwd()).id if name else None)
    # By default this would leave the terminal's modes set.
    signal.signal(signal.SIGTERM, lambda number, _: app.call_later(app.exit, return_code=128 + number))
    app.run()
    return app.return_code or 0
