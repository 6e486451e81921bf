"""Judges the messages between an agent and an MCP server."""
