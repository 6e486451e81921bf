"""The widgets. A widget's `redraw` shows the current state, and is cheap when nothing has changed."""
