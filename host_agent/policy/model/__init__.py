"""Judges calls to a model provider's API."""
