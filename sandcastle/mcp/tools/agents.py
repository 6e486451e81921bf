"""Tools that talk to a sandbox's coding agent."""

from typing import Annotated, Literal

from pydantic import Field

from sandcastle.api.agents import AgentName
from sandcastle.api.conversations import AgentQuestion, Reply, describe, start_turn
from sandcastle.base.text import inert
from sandcastle.mcp.call import Call
from sandcastle.mcp.tools.base import MAX_INPUT, Result, SandboxName, Tool

_Agent = Annotated[AgentName | None, Field(description="By default, the one last prompted.")]
_WaitSeconds = Annotated[
    int, Field(ge=0, le=86_400, description="After this it returns, and the agent goes on.")
]
_DEFAULT_WAIT_SECONDS = 45  # some clients give up on a call after a minute
_MAX_QUESTION = 64_000  # clients refuse much larger results, so more goes to a file


class Replied(Result):
    outcome: Literal["done", "failed", "interrupted", "waiting", "working"] = Field(
        description="`working`: call `wait`. `waiting`: answer the question in `reason` with `prompt`. "
        "For a plan or a tool call, answer `approve`, which the user must confirm, or say what to change."
    )
    text: str
    reason: str
    cost: float = Field(description="Of this turn so far, in dollars.")


def _replied(reply: Reply, call: Call) -> Replied:
    text = call.outputs.text("reply.md", reply.text)
    # Nobody can judge a plan with its middle cut out.
    whole = reply.outcome == "waiting" and len(reply.reason) <= _MAX_QUESTION
    reason = inert(reply.reason) if whole else call.outputs.text("reason.txt", reply.reason)
    return Replied(outcome=reply.outcome, text=text, reason=reason, cost=reply.cost)


class Prompt(Tool):
    """Give a task or an answer to the coding agent in a running sandbox, and return its reply. It continues
    the latest conversation, and spends the user's model tokens."""

    effect = "destroys"
    reaches_out = True
    sandbox: SandboxName
    text: str = Field(min_length=1, max_length=MAX_INPUT)
    agent: _Agent = None
    new: bool = Field(False, description="Begin a new conversation.")
    wait_seconds: _WaitSeconds = _DEFAULT_WAIT_SECONDS

    def run(self, call: Call) -> Replied:
        def ask_the_user(question: AgentQuestion) -> None:
            call.require_confirmation(
                f"The agent in {self.sandbox} asks:\n\n{describe(question)}",
                instead=f"run: sc wait -s {self.sandbox}",
            )

        record = call.project.record(self.sandbox)
        turn = start_turn(
            record, call, self.text, agent=self.agent, new=self.new, check_approval=ask_the_user
        )
        try:
            call.progress("The agent is working")
            return _replied(turn.reply(self.wait_seconds), call)
        except KeyboardInterrupt:  # `Sandbox.prompt` would leave the agent at work
            turn.interrupt()
            raise


class Wait(Tool):
    """Return the reply of a sandbox's agent to the last prompt, waiting for it if need be."""

    effect = "reads"
    sandbox: SandboxName
    agent: _Agent = None
    wait_seconds: _WaitSeconds = _DEFAULT_WAIT_SECONDS

    def run(self, call: Call) -> Replied:
        sandbox = call.readable_sandbox(self.sandbox, "wait")
        return _replied(sandbox.wait(agent=self.agent, timeout=self.wait_seconds), call)
