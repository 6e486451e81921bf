import functools

from host_agent.api.aws import ConfigureAws, Loan, WatchAwsNeeds
from host_agent.api.base import Done
from host_agent.api.files import write_atomically
from host_agent.aws.loans import Loans
from host_agent.aws.profiles import profile_files
from host_agent.control import Caller
from host_agent.gateway.exchange import Exchange, Gate
from host_agent.policy.decision import Decision
from host_agent.running_sandbox import RunningSandbox


def attach_aws(sandbox: RunningSandbox) -> Loans:
    loans = Loans(sandbox.layout.aws_loans, lambda: sandbox.checkpoint.settings.aws)

    def take(lent: dict[str, Loan]) -> None:
        loans.take(lent)
        for name, content in profile_files(loans.profiles(), loans.by_profile).items():
            if content or (sandbox.layout.public / name).exists():
                write_atomically(sandbox.layout.public / name, content, 0o644)

    async def lend(call: ConfigureAws, caller: Caller) -> Done:
        take(call.loans)
        return Done()

    async def follow_settings() -> None:
        take({})

    @functools.cache
    def aws_gate() -> Gate:
        from host_agent.gateway.gates.aws.gate import AwsGate  # botocore is slow to import

        return AwsGate(loans, sandbox.checkpoint.audit)

    async def gate(exchange: Exchange) -> Decision | None:
        return await aws_gate()(exchange) if exchange.target.aws_key else None

    sandbox.control.handle(ConfigureAws, lend)
    sandbox.control.handle(WatchAwsNeeds, loans.watch)
    sandbox.on_configure.append(follow_settings)
    sandbox.checkpoint.gates.add("aws", gate)
    return loans
