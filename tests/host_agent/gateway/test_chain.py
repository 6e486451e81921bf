import http.client
import pkgutil
import socket
from unittest.mock import MagicMock

import pytest

from host_agent.api.launch import Launch
from host_agent.api.settings import RuleLine, Settings
from host_agent.audit.log import AuditLog
from host_agent.gateway.authority import Authority
from host_agent.gateway.chain import GateChain
from host_agent.gateway.dispatch import Dispatcher
from host_agent.gateway.enforcer import Enforcer
from host_agent.gateway.mitm.tls import Tls
from host_agent.gateway.vault import Vault
from host_agent.policy.decision import Request
from host_agent.policy.gates import GATES
from host_agent.policy.network import Policy
from host_agent.policy.rules import RuleError
from host_agent.store.layout import Layout
from tests.host_agent.gateway.toy_gate import ToyKind
from tests.lab.seal import NETWORK

WITH_TOY = (*GATES, ToyKind)


def test_the_order_of_the_gates():
    names = ["deploy", "tunnel", "mcp", "model", "model_traffic", "git", "aws", "budget"]
    assert [kind.name for kind in GATES] == names
    assert all(callable(pkgutil.resolve_name(kind.factory)) for kind in GATES)


def test_a_chain_that_was_not_built_passes_nothing():
    with pytest.raises(RuntimeError, match="not been built"):
        list(GateChain(GATES))


def test_a_new_gate_takes_part_in_the_policy():
    settings = Settings()
    policy = Policy(settings, {}, WITH_TOY)
    assert policy.explain(Request("a.test", 443, "GET", "/tea"), settings).verdict == "allow"
    assert policy.explain(Request("a.test", 443, "DELETE", "/tea"), settings).verdict == "deny"
    assert policy.explain(Request("a.test", 443, "GET", "/coffee"), settings).verdict == "deny"
    with pytest.raises(RuleError, match=r"would hide a\.test from the toy gate"):
        Policy(Settings(rules=[RuleLine(text="tunnel a.test", source="")]), {}, WITH_TOY)


def test_a_new_gate_refuses_a_real_request(world, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    monkeypatch.setattr(Layout, "volatile", tmp_path)
    layout, launch = Layout("0123456789ab"), Launch(name="box", token="made-up", runtime="bubblewrap")
    layout.root.mkdir(parents=True)
    enforcer = Enforcer(AuditLog(layout.audit_log, 1), GateChain(WITH_TOY))
    enforcer.gates.build(MagicMock(layout=layout, launch=launch, enforcer=enforcer))
    settings = Settings(private_networks=[NETWORK])
    enforcer.apply(settings, Policy(settings, {}, WITH_TOY), Vault([], {}))
    dispatcher = Dispatcher(enforcer, Tls(Authority(tmp_path / "ca", "0"), world.ca_file), lambda _: "a.test")

    def send(method, body):
        with socket.create_server(("127.0.0.1", 0)) as listener:
            client = http.client.HTTPConnection(*listener.getsockname(), timeout=60)
            client.request(method, "/tea", body, {"host": "a.test"})
            world.loop.call_soon_threadsafe(dispatcher.accept, listener.accept()[0], ("127.0.0.1", 80))
        reply = client.getresponse()
        result = reply.status, reply.read().decode()
        client.close()
        return result

    assert send("POST", "with milk") == (418, "milk is not served")
    assert send("DELETE", "") == (418, "tea cannot be deleted")
    assert not world.requests
    assert "milk is not served" in layout.audit_log.read_text()
    assert send("POST", "with lemon")[0] == 200
    assert len(world.requests) == 1
