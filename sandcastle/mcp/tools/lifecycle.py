"""Tools that start, extend, stop and remove a sandbox."""

import dataclasses
import shlex
from typing import Annotated

from pydantic import Field

from sandcastle.api import delegation
from sandcastle.api.creation import StartPlan, plan_start
from sandcastle.api.lookup import Record, check_name
from sandcastle.api.options import describe_host, host_names, hourly_price
from sandcastle.api.sandbox import Sandbox
from sandcastle.base.errors import SandcastleError
from sandcastle.base.types import StartOptions
from sandcastle.mcp.call import Call
from sandcastle.mcp.tools.base import Name, Result, SandboxName, Tool, one_of
from sandcastle.mcp.tools.status import SandboxStatus, status_of

HostName = Annotated[str, one_of(host_names())]
"""Never an address, with which the caller could send the project to a machine of its choice."""
Dollars = Annotated[float, Field(ge=0.01, le=1_000_000)]


class Start(Tool):
    """Make a sandbox with a clone of the project's last commit, on a branch of its own. Given the name of a
    stopped one, resume it. The user is asked first if it would run on a billed host, such as EC2."""

    effect = "adds"
    reaches_out = True
    name: Name | None = Field(None, description="Lower-case letters, digits and hyphens. Made up by default.")
    from_ref: str | None = Field(None, max_length=250, description="A branch or tag, in place of HEAD.")
    on: HostName | None = Field(None, description="By default, the user's usual host.")
    template: Name | None = None
    ttl: Name | None = Field(None, description="Stop after this long, such as 45m. At most the user's limit.")
    budget: Dollars | None = Field(None, description="Stop when this is spent. At most the user's limit.")

    def run(self, call: Call) -> SandboxStatus:
        repository = call.project.repository
        plan = plan_start(repository, self.name, {})
        record = self._resume(plan, plan.existing, call) if plan.existing else self._create(plan, call)
        return status_of(Sandbox(record, call))

    def _create(self, plan: StartPlan, call: Call) -> Record:
        if self.name is not None:
            check_name(self.name)
        options = StartOptions(on=self.on, template=self.template, ttl=self.ttl, budget=self.budget)
        if self.from_ref:
            options["from_ref"] = delegation.branch_or_tag(call.project.repository, self.from_ref)
        review = call.review_start(options, instead=f"run: {self._command_line()}")
        options["on"] = review.on
        record = dataclasses.replace(plan, options=options).carry_out(call)
        delegation.save_allowance(record, review.user_limits)
        return record

    def _command_line(self) -> str:
        flags = {"from": self.from_ref} | self.model_dump(exclude={"name", "from_ref"})
        given = [f"--{flag}={value}" for flag, value in flags.items() if value is not None]
        return shlex.join(["sc", "start", *filter(None, [self.name]), "-d", *given])

    def _resume(self, plan: StartPlan, record: Record, call: Call) -> Record:
        if given := self.model_dump(exclude={"name"}, exclude_none=True):
            raise SandcastleError(
                f"{record.name} exists, and `{min(given)}` is for a new sandbox. Give only the name."
            )
        host = describe_host(record.placement.on)
        if host.costs_money:
            if Sandbox(record, call).status()["state"] == "running" and not record.scripts_due:
                return record
            hourly = hourly_price(record)
            price = f", at about ${hourly:.2f} an hour" if hourly else ", which is billed"
            call.require_confirmation(
                f"Resume the sandbox {record.name} on {host.title}{price}?",
                instead=f"run: sc start {record.name} -d",
                about=record.id,
            )
        return plan.carry_out(call)


class Extend(Tool):
    """Add time or money to a sandbox that was started with less than the user allows, up to that limit."""

    effect = "adds"
    sandbox: SandboxName
    ttl: Name | None = Field(None, description="Time to add, such as 45m.")
    budget: Dollars | None = Field(None, description="Dollars to add.")

    def run(self, call: Call) -> SandboxStatus:
        delegation.extend_within_limits(call.project.record(self.sandbox), self.ttl, self.budget)
        return status_of(call.sandbox(self.sandbox))


class Stop(Tool):
    """End a sandbox's processes. Its files and conversations stay, and `start` resumes it."""

    effect = "destroys"
    sandbox: SandboxName

    def run(self, call: Call) -> SandboxStatus:
        sandbox = call.sandbox(self.sandbox)
        sandbox.stop()
        return status_of(sandbox)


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
        if not call.confirm_waking(record, question, instead=instead):
            call.require_confirmation(question, instead=instead, about=record.id)
        Sandbox(record, call).remove()
        return Removed(removed=record.name)
