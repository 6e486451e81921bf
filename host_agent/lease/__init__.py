"""Stops a sandbox that is idle, out of time or out of money. It needs no laptop."""
