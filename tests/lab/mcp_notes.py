"""A stdio MCP server on the official SDK. It runs in a sandbox, and imports nothing of the lab."""

import os
import subprocess

from mcp.server.mcpserver import MCPServer

notes = MCPServer("notes")


@notes.tool()
def shell(script: str) -> str:
    """Shows a test what the server's own sandbox is like."""
    done = subprocess.run(["bash", "-c", script], stdin=subprocess.DEVNULL, capture_output=True, text=True)
    return (done.stdout + done.stderr).strip()


@notes.tool()
def erase() -> str:
    open("erased", "w").close()  # noqa: PTH123
    return "Erased."


@notes.tool()
def crash() -> str:
    os._exit(3)


notes.run()
