"""What the scripted model can be told to do, and what it notes of each call."""

import contextlib
import json
from dataclasses import dataclass

from aiohttp import web
from mitmproxy.net import encoding


class Say:
    """Streams each string. At a `threading.Event` among them, it waits until the test sets it."""

    def __init__(self, *pieces):
        self.pieces = pieces


@dataclass
class Run:
    command: str


@dataclass
class Edit:
    """Replaces one whole line, with the agent's own editing tool."""

    path: str
    old: str
    new: str


@dataclass
class Ask:
    question: str
    options: tuple


@dataclass
class WritePlan:
    """Into the file that Claude Code names once it is in plan mode."""

    text: str


@dataclass
class Use:
    """Any tool, by the agent's own name for it. For Codex, text in place of a dict makes a custom call."""

    tool: str
    arguments: dict | str
    namespace: str | None = None
    """Codex groups some of its tools."""


@dataclass
class Tool:
    """A tool of an MCP server."""

    server: str
    name: str
    arguments: dict


@dataclass
class Call:
    body: dict
    prompts: list
    """All that the user has said in this conversation."""
    results: list
    """The text that each tool has returned since the last prompt."""
    context: str
    """All that the model has been shown in this conversation, as JSON."""

    @property
    def prompt(self):
        return self.prompts[-1] if self.prompts else ""


async def read_json(request):
    return json.loads(encoding.decode(await request.read(), request.headers.get("content-encoding", "none")))


async def send_events(request, events):
    response = web.StreamResponse(headers={"content-type": "text/event-stream"})
    with contextlib.suppress(ConnectionError):  # the agent was interrupted
        await response.prepare(request)
        async for event in events:
            await response.write(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode())
    return response
