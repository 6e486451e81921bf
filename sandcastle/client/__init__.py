"""Talks to a host agent and to the daemon, on any kind of host."""
