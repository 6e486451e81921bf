"""What the TUI knows of each sandbox, and the threads that keep it current. Nothing here is a widget."""
