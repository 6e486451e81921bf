"""The gates, in the order in which they check a request."""

from host_agent.policy.aws.keys import AwsKind
from host_agent.policy.deploy.token_limits import DeployKind
from host_agent.policy.gate_kind import GateKind
from host_agent.policy.git.routes import GitKind
from host_agent.policy.mcp.routes import McpKind
from host_agent.policy.model.gates import BudgetKind, ModelKind, ModelTrafficKind
from host_agent.policy.vscode_tunnel import TunnelKind

GATES: tuple[type[GateKind], ...] = (
    DeployKind,
    TunnelKind,  # before git, which would refuse the tunnel's GitHub login as someone else's token
    McpKind,
    ModelKind,
    ModelTrafficKind,
    GitKind,
    AwsKind,
    BudgetKind,  # last, so that only calls that are sent are charged
)
