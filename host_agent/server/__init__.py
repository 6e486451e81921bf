"""Starts, supervises and stops a sandbox's host agent, and puts its parts together."""
