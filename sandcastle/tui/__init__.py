"""The TUI. `state/` knows and does, with no widgets; `drawing/` makes lines of it; `views/` shows them."""
