"""`sc mcp` on a lab laptop, called through the SDK's client from a test that is not async."""

import contextlib
import functools

import mcp_types as types
from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters

YES = types.ElicitResult(action="accept", content={"confirm": True})
NO = types.ElicitResult(action="decline")
ERAS = ("legacy", "auto")


class Caller:
    def __init__(self):
        self.answer = NO
        """What the user says when asked. It may be a function that returns that."""
        self.questions = []
        self.progress = []

    async def on_question(self, context, params):
        self.questions.append(params.message)
        return self.answer() if callable(self.answer) else self.answer

    async def _on_progress(self, progress, total, message):
        self.progress.append(message)

    def begin(self, tool, **arguments):
        """A future. Cancelling it cancels the call."""
        call = functools.partial(self.client.call_tool, tool, arguments, progress_callback=self._on_progress)
        return self.portal.start_task_soon(call)

    def __call__(self, tool, **arguments):
        """The client has checked the result against the tool's schema."""
        self.last = self.begin(tool, **arguments).result()
        assert not self.last.is_error, self.last.content[0].text
        return self.last.structured_content

    def refused(self, tool, **arguments):
        result = self.begin(tool, **arguments).result()
        assert result.is_error, result
        assert "unexpectedly" not in result.content[0].text
        return result.content[0].text

    def tools(self):
        return {tool.name: tool for tool in self.portal.call(self.client.list_tools).tools}

    def read(self, uri):
        return self.portal.call(self.client.read_resource, uri).contents[0].text


@contextlib.contextmanager
def connected(laptop, *, era="auto", can_ask=True, cwd=None):
    program, *rest = laptop.command
    server = StdioServerParameters(
        command=program, args=[*rest, "mcp"], env=laptop.env, cwd=cwd or laptop.repo
    )
    caller = Caller()
    client = Client(
        server, mode=era, elicitation_callback=caller.on_question if can_ask else None, cache=None
    )
    with start_blocking_portal() as caller.portal, caller.portal.wrap_async_context_manager(client):
        caller.client = client
        yield caller
