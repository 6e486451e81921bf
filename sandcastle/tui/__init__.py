"""The TUI. `state/` knows and does, with no widgets; `drawing/` makes lines of it; `views/` shows them.

What the first paint does not need is imported where it is used, which is mostly in a thread.
"""
