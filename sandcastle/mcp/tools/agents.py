from typing import Annotated, Literal

from pydantic import Field

from host_agent.api.agent_events import AgentQuestion
from sandcastle.agents.conversations import Agents
from sandcastle.agents.questions import describe
from sandcastle.agents.replies import Reply, reply_to
from sandcastle.base.text import inert
from sandcastle.mcp.call import Call
from sandcastle.mcp.tools.base import MAX_INPUT, Result, SandboxName, Tool

_Agent = Annotated[Literal["claude", "codex"] | None, Field(description="By default, the one last prompted.")]
_Patience = Annotated[
    int, Field(ge=0, le=86_400, description="After this it returns, and the agent goes on.")
]
_USUAL_PATIENCE = 45  # some clients give up on a call after a minute
_LONGEST_QUESTION = 64_000  # clients refuse much larger results, so more goes to a file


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
    whole = reply.outcome == "waiting" and len(reply.reason) <= _LONGEST_QUESTION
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
    wait_seconds: _Patience = _USUAL_PATIENCE

    def run(self, call: Call) -> Replied:
        def ask_the_user(question: AgentQuestion) -> None:
            call.require_yes(
                f"The agent in {self.sandbox} asks:\n\n{describe(question)}",
                instead=f"run: sc wait -s {self.sandbox}",
            )

        agents = Agents(call.project.record(self.sandbox), call)
        queued = agents.prompt(self.text, agent=self.agent, new=self.new, check_approval=ask_the_user)
        try:
            call.progress("The agent is working")
            return _replied(reply_to(agents, queued, self.wait_seconds), call)
        except KeyboardInterrupt:  # `Sandbox.prompt` would leave the agent at work
            agents.interrupt(queued.conversation, queued.turn)
            raise


class Wait(Tool):
    """Return the reply of a sandbox's agent to the last prompt, waiting for it if need be."""

    effect = "reads"
    sandbox: SandboxName
    agent: _Agent = None
    wait_seconds: _Patience = _USUAL_PATIENCE

    def run(self, call: Call) -> Replied:
        sandbox = call.readable_sandbox(self.sandbox, "wait")
        return _replied(sandbox.wait(agent=self.agent, timeout=self.wait_seconds), call)
