"""The widgets. Each `redraw` makes one show the present state, and is cheap when nothing has changed."""
