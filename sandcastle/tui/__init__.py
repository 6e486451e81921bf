"""The TUI. `state/` holds the data and actions, `drawing/` formats text, and `views/` has the widgets."""
