"""How long a sandbox may run, and what it may spend."""

SET_UP_SECONDS = 1800
"""How long a host stays on for a sandbox that is starting and has no host agent yet."""
