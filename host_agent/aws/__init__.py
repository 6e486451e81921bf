"""Keeps the credentials that the laptop lends, and shows the sandbox profiles with placeholder keys."""
