"""Every workflow, once. The command line, the TUI and the MCP server are built on it."""
