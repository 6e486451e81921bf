from host_agent.agents.desk import Desk
from host_agent.agents.model_traffic import ModelTraffic
from host_agent.gateway.gates.model_api import ModelGate
from host_agent.running_sandbox import RunningSandbox


def attach_agents(sandbox: RunningSandbox) -> None:
    desk = Desk(sandbox)
    traffic = ModelTraffic(desk.working, desk.count)
    sandbox.checkpoint.gates.add("model", ModelGate(lambda: sandbox.checkpoint.settings.agents))
    sandbox.checkpoint.gates.add("model_traffic", traffic.watch)
    sandbox.busy_checks.extend([desk.working, traffic.recent])
