"""Errors, paths, stored files and text. Every other layer may import it."""
