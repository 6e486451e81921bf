"""Reaching the servers that listen in a sandbox."""

from typing import Annotated, Literal

from pydantic import Field

from host_agent.api.base import BackgroundCall, Reply

type Destination = Annotated[int, Field(ge=1, le=65535)] | Literal["editor"]
"""A TCP port, or the browser editor, which has none."""


class ListPorts(BackgroundCall):
    pass


class Ports(Reply):
    ports: list[int]


class GetConnection(BackgroundCall):
    """Answered with `Connected`. STDIN and STDOUT frames then carry the bytes; an empty one ends its half."""

    to: Destination


class Connected(Reply):
    listening: bool
