"""Keeps a sandbox from using up its host's disk or memory."""
