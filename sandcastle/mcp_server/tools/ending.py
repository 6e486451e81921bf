from sandcastle.mcp_server.call import Call
from sandcastle.mcp_server.tools.base import Result, SandboxName, Tool
from sandcastle.mcp_server.tools.standing import Standing, standing_of
from sandcastle.sandbox import Sandbox


class Stop(Tool):
    """End a sandbox's processes. Its files and conversations stay, and `start` resumes it."""

    effect = "destroys"
    sandbox: SandboxName

    def run(self, call: Call) -> Standing:
        sandbox = call.sandbox(self.sandbox)
        sandbox.stop()
        return standing_of(sandbox)


class Removed(Result):
    removed: str


class Remove(Tool):
    """Save a sandbox's work on the user's machine, then delete the sandbox. The user is asked first."""

    effect = "destroys"
    sandbox: SandboxName

    def run(self, call: Call) -> Removed:
        record = call.project.record(self.sandbox)
        question = (
            f"Remove the sandbox {record.name} of {record.repo_name}? Its commits, files and conversations "
            "are saved first. Only what can be rebuilt, such as its dependencies and caches, is lost."
        )
        instead = f"run: sc rm {record.name}"
        if not call.require_host(record, question, instead=instead):
            call.require_yes(question, instead=instead, about=record.id)
        Sandbox(record, call).remove()
        return Removed(removed=record.name)
