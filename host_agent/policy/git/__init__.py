"""Judges pushes, and calls to git hosts and their APIs."""
