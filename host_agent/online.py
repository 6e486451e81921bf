"""Gives a sandbox its gateway, and the calls that only a running sandbox answers."""

import contextlib
import functools
from collections.abc import Callable

from host_agent import git_access, guest_files
from host_agent.agents.attachment import attach_agents
from host_agent.api.approvals import Answer, ListQuestions, WatchQuestions
from host_agent.api.audit import FollowLog, RecordChanges
from host_agent.api.base import Done, Reply
from host_agent.api.canary import OpenCanary
from host_agent.api.commands import Exec
from host_agent.api.launch import Launch
from host_agent.api.settings import Configure
from host_agent.api.status import GetStatus, Status
from host_agent.audit_log import AuditLog
from host_agent.aws.attachment import attach_aws
from host_agent.browser_trust import trust_gateway_in_browsers
from host_agent.canary import open_canary
from host_agent.control import Caller, ControlServer
from host_agent.editors.attachment import attach_editors
from host_agent.exec_call import run_for_caller
from host_agent.gateway.assembly import Gateway
from host_agent.gateway.checkpoint import Checkpoint
from host_agent.gateway.gates.deploy import deploy_gate
from host_agent.guest_link import GuestLink
from host_agent.layout import Layout
from host_agent.lease.keeper import LeaseKeeper
from host_agent.ports.switchboard import attach_ports
from host_agent.processes import Processes
from host_agent.running_sandbox import RunningSandbox
from host_agent.runtimes.base import Runtime
from host_agent.scripts.attachment import attach_scripts
from host_agent.tools.attachment import attach_tools


async def bring_online(
    layout: Layout,
    launch: Launch,
    runtime: Runtime,
    guest: GuestLink,
    control: ControlServer,
    until_stop: contextlib.AsyncExitStack,
    stop: Callable[[], None],
) -> None:
    checkpoint = Checkpoint(AuditLog(layout.audit_log, launch.resources.log_mb))
    gateway = Gateway(layout, guest, checkpoint)
    gateway.restore()
    processes = Processes(guest, runtime, lambda: guest_files.variables(launch) | gateway.variables())
    sandbox = RunningSandbox(layout, launch, guest, processes, control, checkpoint, stop, until_stop)

    async def status(call: GetStatus, caller: Caller) -> Status:
        return Status(
            offline=False,
            warning=lease.warning,
            configured=gateway.configured,
            needs_lender=bool(loans.profiles() and not loans.lender),
            placeholders=checkpoint.vault.placeholders,
        )

    async def configure(call: Configure, caller: Caller) -> Done:
        kept = [secret for secret in gateway.secrets if secret.name in call.kept_secrets]
        await gateway.configure(call.settings, [*call.secrets, *kept])
        for react in sandbox.on_configure:
            await react()
        return Done()

    async def record_changes(call: RecordChanges, caller: Caller) -> Reply:
        lease.record_host_cost()  # a report is about to be made
        return await checkpoint.audit.record_changes(call, caller)

    control.handle(GetStatus, status)
    control.handle(Configure, configure)
    control.handle(Exec, functools.partial(run_for_caller, processes))
    control.handle(OpenCanary, functools.partial(open_canary, layout))
    control.handle(FollowLog, checkpoint.audit.follow)
    control.handle(RecordChanges, record_changes)
    control.handle(ListQuestions, checkpoint.approvals.list_questions)
    control.handle(WatchQuestions, checkpoint.approvals.watch)
    control.handle(Answer, checkpoint.approvals.answer)
    attach_ports(sandbox)
    attach_editors(sandbox)
    checkpoint.gates.add("deploy", deploy_gate)
    attach_agents(sandbox)
    attach_scripts(sandbox)
    git_access.attach(sandbox)
    loans = attach_aws(sandbox)

    await trust_gateway_in_browsers(processes)
    lease = LeaseKeeper(sandbox)

    # Last, so that no request is judged before every gate is in place. After a crash, servers start at once.
    await attach_tools(sandbox, lambda: gateway.secrets)
    await gateway.open()
