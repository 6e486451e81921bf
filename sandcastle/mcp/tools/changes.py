"""Tools that show a sandbox's changes, and bring them to the project."""

import dataclasses

from pydantic import BaseModel, Field

from sandcastle.mcp.call import Call
from sandcastle.mcp.tools.base import Result, SandboxName, Tool


class ChangedFile(BaseModel):
    path: str
    added: int | None = Field(description="Lines. Null for a binary file.")
    removed: int | None


class Changes(Result):
    file_count: int
    files: list[ChangedFile]
    patch: str


class Diff(Tool):
    """Show a sandbox's own changes, committed or not. What it merged from upstream is left out."""

    effect = "reads"
    sandbox: SandboxName

    def run(self, call: Call) -> Changes:
        diff = call.readable_sandbox(self.sandbox, "diff").diff()
        if not diff.complete:
            call.note("The patch is over 32 MB, and its file stops there too.")
        files = call.outputs.first("files.jsonl", [dataclasses.asdict(file) for file in diff.files])
        return Changes(
            file_count=len(diff.files),
            files=[ChangedFile.model_construct(**file) for file in files],
            patch=call.outputs.text("changes.patch", diff.patch),
        )


class Pulled(Result):
    branch: str
    commit: str


class Pull(Tool):
    """Bring a sandbox's commits to its branch in the project's repository. No file is checked out."""

    effect = "adds"
    sandbox: SandboxName

    def run(self, call: Call) -> Pulled:
        sandbox = call.readable_sandbox(self.sandbox, "pull")
        return Pulled(branch=sandbox.branch, commit=sandbox.pull())
