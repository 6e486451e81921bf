"""Tools that show a sandbox's ports, its network log and its held requests."""

from collections import deque
from typing import Any

from pydantic import BaseModel, Field

from sandcastle.api.approvals import HeldRequests
from sandcastle.api.log import is_routine
from sandcastle.mcp.call import Call
from sandcastle.mcp.outputs import Link
from sandcastle.mcp.tools.base import Result, SandboxName, Tool


class Port(BaseModel):
    port: int
    url: str


class Served(Result):
    ports: list[Port]


class Ports(Tool):
    """List the servers that listen in a sandbox, each with a URL that works on the user's machine."""

    effect = "reads"
    sandbox: SandboxName

    def run(self, call: Call) -> Served:
        ports = call.outputs.first("ports.jsonl", call.sandbox(self.sandbox).ports())
        call.outputs.links += [Link(name=f"port {each['port']}", uri=each["url"]) for each in ports]
        return Served.model_validate({"ports": ports})


class Logged(Result):
    records: list[dict[str, Any]]


class Log(Tool):
    """Show the gateway's latest decisions about a sandbox's requests, newest first, with their reasons."""

    effect = "reads"
    sandbox: SandboxName
    denied: bool = Field(False, description="Only what was refused.")
    last: int = Field(20, ge=1, le=10_000)

    def run(self, call: Call) -> Logged:
        entries = (each for each in map(dict, call.sandbox(self.sandbox).log()) if not is_routine(each))
        latest = deque((each for each in entries if not self.denied or each["verdict"] == "deny"), self.last)
        return Logged(records=call.outputs.first("log.jsonl", list(reversed(latest))))


class Held(BaseModel):
    id: int
    domain: str
    request: str
    reason: str
    seconds_left: int


class Pending(Result):
    pending: list[Held]


class Approvals(Tool):
    """List a sandbox's requests that wait for the user's approval. Only the user can answer them."""

    effect = "reads"
    sandbox: SandboxName

    def run(self, call: Call) -> Pending:
        requests = HeldRequests.if_running(call.project.record(self.sandbox), call)
        held = [question.model_dump() for question in requests.waiting()] if requests else []
        if held:
            call.note(f"Tell the user, who can run: sc approvals approve -s {self.sandbox} ID")
        return Pending.model_validate({"pending": call.outputs.first("approvals.jsonl", held)})
