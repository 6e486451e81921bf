"""Tools that start, extend, stop and remove a sandbox."""

import shlex
from typing import Annotated, Literal

from pydantic import Field

from sandcastle.api.options import Choices
from sandcastle.api.sandbox import Sandbox
from sandcastle.base.errors import SandcastleError
from sandcastle.connect import connection
from sandcastle.hosts.registry import host_of
from sandcastle.mcp import limits, placement
from sandcastle.mcp.call import Call
from sandcastle.mcp.tools.base import Name, Result, SandboxName, Tool
from sandcastle.mcp.tools.status import Standing, standing_of
from sandcastle.state.records import Record, check_name
from sandcastle.state.repository import Repository, refs_in

Dollars = Annotated[float, Field(ge=0.01, le=1_000_000)]


class Start(Tool):
    """Make a sandbox with a clone of the project's last commit, on a branch of its own. Given the name of a
    stopped one, resume it. The user is asked first if it would run on EC2."""

    effect = "adds"
    reaches_out = True
    name: Name | None = Field(None, description="Lower-case letters, digits and hyphens. Made up by default.")
    from_ref: str | None = Field(None, max_length=250, description="A branch or tag, in place of HEAD.")
    on: Literal["local", "ec2"] | None = Field(None, description="By default, the user's usual host.")
    template: Name | None = None
    ttl: Name | None = Field(None, description="Stop after this long, such as 45m. At most the user's limit.")
    budget: Dollars | None = Field(None, description="Stop when this is spent. At most the user's limit.")

    def run(self, call: Call) -> Standing:
        if record := next((each for each in call.project.records() if each.name == self.name), None):
            return standing_of(self._resume(record, call))
        if self.name is not None:
            check_name(self.name)
        repository = call.project.repository
        from_ref = self.from_ref and _branch_or_tag(repository, self.from_ref)
        choices = Choices(self.template, self.ttl, self.budget)
        plan = placement.settle(call, self.on, choices, instead=f"run: {self._as_typed()}")
        sandbox = Sandbox.create(
            self.name,
            repo=repository.working_tree,
            on=plan.on,
            template=self.template,
            ttl=self.ttl,
            budget=self.budget,
            from_ref=from_ref or None,
            reporter=call,
        )
        limits.note_spare(call.project.record(sandbox.name), plan.users_terms)
        return standing_of(sandbox)

    def _as_typed(self) -> str:
        flags = {"from": self.from_ref} | self.model_dump(exclude={"name", "from_ref"})
        given = [f"--{flag}={value}" for flag, value in flags.items() if value is not None]
        return shlex.join(["sc", "start", *filter(None, [self.name]), "-d", *given])

    def _resume(self, record: Record, call: Call) -> Sandbox:
        if given := self.model_dump(exclude={"name"}, exclude_none=True):
            raise SandcastleError(
                f"{record.name} exists, and `{min(given)}` is for a new sandbox. Give only the name."
            )
        sandbox = Sandbox(record, call)
        if record.placement.on == "ec2":
            if connection.state_of(record) == "running" and not record.scripts_due:
                return sandbox
            hourly = host_of(record).hourly_price
            price = f", at about ${hourly:.2f} an hour" if hourly else ", which is billed"
            call.require_yes(
                f"Resume the sandbox {record.name} on EC2{price}?",
                instead=f"run: sc start {record.name} -d",
                about=record.id,
            )
        sandbox.start()
        return sandbox


def _branch_or_tag(repository: Repository, name: str) -> str:
    """Not any revision: a stash can hold files that the user keeps from agents."""
    known = refs_in(repository.working_tree, "refs/heads", "refs/tags", "refs/remotes")
    for kind in ("heads", "tags", "remotes"):
        if (ref := f"refs/{kind}/{name}") in known:
            return ref
    raise SandcastleError(f"The project has no branch or tag named {name}.")


class Extend(Tool):
    """Add time or money to a sandbox that was started with less than the user allows, up to that limit."""

    effect = "adds"
    sandbox: SandboxName
    ttl: Name | None = Field(None, description="Time to add, such as 45m.")
    budget: Dollars | None = Field(None, description="Dollars to add.")

    def run(self, call: Call) -> Standing:
        limits.extend_within(call.project.record(self.sandbox), self.ttl, self.budget)
        return standing_of(call.sandbox(self.sandbox))


class Stop(Tool):
    """End a sandbox's processes. Its files and conversations stay, and `start` resumes it."""

    effect = "destroys"
    sandbox: SandboxName

    def run(self, call: Call) -> Standing:
        sandbox = call.sandbox(self.sandbox)
        sandbox.stop()
        return standing_of(sandbox)


class Removed(Result):
    removed: str


class Remove(Tool):
    """Save a sandbox's work on the user's machine, then delete the sandbox. The user is asked first."""

    effect = "destroys"
    sandbox: SandboxName

    def run(self, call: Call) -> Removed:
        record = call.project.record(self.sandbox)
        question = (
            f"Remove the sandbox {record.name} of {record.repo_name}? Its commits, files and conversations "
            "are saved first. Only what can be rebuilt, such as its dependencies and caches, is lost."
        )
        instead = f"run: sc rm {record.name}"
        if not call.require_host(record, question, instead=instead):
            call.require_yes(question, instead=instead, about=record.id)
        Sandbox(record, call).remove()
        return Removed(removed=record.name)
