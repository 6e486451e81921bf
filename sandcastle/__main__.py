"""The `sc` program. It joins the command line to the TUI and the MCP server, which load only when used."""

from pathlib import Path

from sandcastle.cli import main as cli
from sandcastle.cli.options import Faces


def _open_tui(name: str | None) -> int:
    from sandcastle.tui.app import open_tui

    return open_tui(name)


def _serve_mcp(folder: Path) -> None:
    from sandcastle.mcp.project import ServedProject
    from sandcastle.mcp.server import serve

    serve(ServedProject.at(folder))


def main() -> None:
    cli.run(Faces(open_tui=_open_tui, serve_mcp=_serve_mcp))


if __name__ == "__main__":
    main()
