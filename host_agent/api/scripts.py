"""Giving a one-shot run its script and the AWS SDK, both read-only."""

from typing import Literal

from pydantic import Field

from host_agent.api.base import Call, Reply

type Language = Literal["python", "typescript", "shell"]

MAX_SCRIPT = 8 * 2**20


class PrepareScript(Call):
    """Sends `ScriptReady`s. With no `name`, only the language's tools are supplied."""

    language: Language
    name: str | None = Field(default=None, pattern=r"^[A-Za-z0-9_-]{1,100}\.[a-z]{2,4}$")
    content_base64: str = ""
    npm_registry: str | None = Field(default=None, repr=False)


class ScriptReady(Reply):
    step: str | None = None
    """None in the last one."""
    argv: list[str] = []
    """Runs the script, or whatever is added to it if there is none."""
    needs_npm_registry: bool = False
    """Nothing was done. Call again with one, which is slow to learn and seldom needed."""
