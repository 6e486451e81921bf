"""Pure functions from a request to a verdict and its reason.

The gateway enforces them and `sc policy explain` shows them, so the two cannot disagree.
Whatever is unknown or unclear is denied.
"""
