"""How a gate is declared. The network rules and the gateway know gates only through this class."""

from collections.abc import Callable, Mapping
from typing import ClassVar

from host_agent.api.settings import Settings
from host_agent.policy.decision import Decision, Request


class GateKind:
    """A subclass declares one gate, and has one line in `policy/gates.py`.

    The laptop loads it too, to check and explain a policy, so it does no I/O and names the code that runs
    in the gateway as `module:function`. Each `Policy` makes one instance of it.
    """

    name: ClassVar[str]
    factory: ClassVar[str]
    """Takes the `RunningSandbox`, and returns the `Gate` that checks each request that the rules allow."""
    refusal_format: ClassVar[str | None] = None
    """Takes an `Exchange` before the rules judge it, and returns a `RefusalFormat` or None."""

    def __init__(self, settings: Settings, secrets: Mapping[str, str]) -> None:
        """`secrets` maps each domain that has a secret to the name of one."""
        self.settings = settings
        self.secrets = secrets

    def inspected_domains(self) -> dict[str, str]:
        """The domains that no `tunnel` or `tcp` rule may cover, each with a phrase for what reads it."""
        return {}

    def tag(self, request: Request, header: Callable[[str], str | None]) -> str | None:
        """What the gate needs to know from the headers. It is kept as `request.tag(name)`."""
        return None

    def preempt(self, request: Request) -> Decision | None:
        """A decision that replaces that of the rules."""
        return None

    def grant(self, request: Request) -> Decision | None:
        """A decision for a request that no rule covers."""
        return None

    def limit(self, request: Request) -> Decision | None:
        """A decision that can only narrow that of the rules."""
        return None

    def explain(self, request: Request, so_far: Decision) -> Decision:
        """For `sc policy explain`: what the gate would make of `so_far`, judging by method and URL alone."""
        return so_far
