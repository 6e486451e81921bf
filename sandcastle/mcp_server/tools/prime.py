from importlib.resources import files

from sandcastle.mcp_server.call import Call
from sandcastle.mcp_server.tools.base import Result, Tool
from sandcastle.version import VERSION


class Guide(Result):
    version: str
    project: str
    guide: str


class Prime(Tool):
    """Return the guide to these tools. Read it before using the others."""

    effect = "reads"

    def run(self, call: Call) -> Guide:
        guide = files("sandcastle.mcp_server").joinpath("guide.md").read_text(encoding="utf-8")
        return Guide(version=VERSION, project=str(call.project.folder), guide=guide)
