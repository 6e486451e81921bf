"""Runs the editors that live in the sandbox. They are fetched on the host, and mounted read-only."""
