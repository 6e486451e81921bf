"""Running a command in the sandbox."""

from typing import Annotated

from pydantic import Field

from host_agent.api.base import Call, Reply, Strict
from host_agent.api.launch import WORKSPACE

type Cells = Annotated[int, Field(ge=0, le=65535)]
type TerminalSize = tuple[Cells, Cells]
"""Rows and columns."""


class Exec(Call):
    """Followed by STDIN frames and `Steer` messages. Answered with output frames and then `Exited`."""

    argv: list[str] = Field(min_length=1)
    env: dict[str, str] = {}
    cwd: str = WORKSPACE
    login: bool = True
    """Read the user's profile first. Off for sandcastle's own commands, whose output is parsed."""
    tty: TerminalSize | None = None
    root: bool = False


class Steer(Strict):
    signal: int | None = None
    resize: TerminalSize | None = None


class Exited(Reply):
    code: int
