"""Meters and prices model calls, and holds them to the sandbox's budget."""
