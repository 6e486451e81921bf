"""Finds or launches a sandbox's host agent, and keeps its policy current."""
