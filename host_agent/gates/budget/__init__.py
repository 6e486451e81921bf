"""Meters and prices model calls, and enforces the sandbox's budget."""
