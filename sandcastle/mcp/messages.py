"""Between the server and a worker, as lines of JSON: one `Job`, any `Progress`, and then one `Ending`."""

from typing import Any

from pydantic import BaseModel

from sandcastle.mcp.project import ServedProject


class Job(BaseModel):
    project: ServedProject
    tool: str
    arguments: dict[str, Any]
    settled: list[str] = []
    """What earlier rounds of this call have got past."""


class Progress(BaseModel):
    progress: str


class Finished(BaseModel):
    result: dict[str, Any]


class Failed(BaseModel):
    error: str


class Asking(BaseModel):
    question: str
    instead: str
    """What the user can do, if the client cannot ask."""
    settled: list[str]
    """For the next round, if the answer is yes."""


type Ending = Finished | Failed | Asking
