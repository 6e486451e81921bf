"""Any failure closes; none opens."""

import asyncio
import contextlib
import os
import signal
import socket
import subprocess
from unittest.mock import MagicMock

import pytest

from host_agent.api.settings import RuleLine, Secret, Settings
from host_agent.audit.log import AuditLog
from host_agent.gateway import inspection
from host_agent.gateway.authority import Authority
from host_agent.gateway.chain import GateChain
from host_agent.gateway.dispatch import Dispatcher
from host_agent.gateway.enforcer import Enforcer
from host_agent.gateway.mitm.stream import InspectedStream
from host_agent.gateway.mitm.tls import Tls
from host_agent.gateway.upstream import Upstream
from host_agent.gateway.vault import Vault
from host_agent.policy.network import Policy
from tests.lab.fence import TOKEN, Fence
from tests.lab.seal import NETWORK
from tests.lab.waiting import wait_until


@pytest.fixture
def gateway(world, tmp_path):
    """The gateway's parts in this process, where a fault can be planted."""
    enforcer = Enforcer(AuditLog(tmp_path / "audit.jsonl", 1), GateChain(()))
    settings = Settings(rules=[RuleLine(text="a.test:8443", source="")], private_networks=[NETWORK])
    vault = Vault([Secret(name="TOKEN", value=TOKEN, domains=["a.test"])], {"TOKEN": "placeholder"})
    enforcer.apply(settings, Policy(settings, {}, ()), vault)
    tls = Tls(Authority(tmp_path / "ca.pem", "0"), world.ca_file)
    dispatcher = Dispatcher(enforcer, tls, lambda address: "a.test")

    def request():
        curl = [
            "curl",
            "-sk",
            "-m60",
            "--resolve",
            "a.test:8443:127.0.0.1",
            "-H",
            "X-Key: placeholder",
            "-d",
            "x",
        ]
        with subprocess.Popen([*curl, "https://a.test:8443/"], stdout=subprocess.PIPE, text=True) as client:
            accepted = listener.accept()[0]
            world.loop.call_soon_threadsafe(dispatcher.accept, accepted, accepted.getsockname())
            reply = client.stdout.read()
        assert client.returncode != 28, "it hung, and did not close"
        return reply

    with socket.create_server(("127.0.0.1", 8443)) as listener:
        yield enforcer, request


def fail(*arguments, **options):
    raise RuntimeError("planted")


@pytest.mark.parametrize(
    ("owner", "name"),
    [
        (Policy, "opaque_rule"),
        (Policy, "decide_connection"),
        (Policy, "decide"),
        (Tls, "with_sandbox"),
        (Tls, "with_origin"),
        (inspection, "read_request"),
        (Upstream, "vetted_addresses"),
        (Vault, "swap"),
        (AuditLog, "record"),
        (InspectedStream, "make_server_connection"),
    ],
    ids=lambda value: getattr(value, "__name__", value),
)
def test_a_fault_before_sending_sends_nothing(gateway, world, monkeypatch, owner, name):
    _, request = gateway
    with monkeypatch.context() as patch:
        patch.setattr(owner, name, fail)
        assert (request(), world.requests) == ("", [])
    assert "a.test" in request()
    assert world.requests[0].headers["x-key"] == TOKEN


@pytest.mark.parametrize("fault", [RuntimeError, TimeoutError, asyncio.CancelledError])
def test_a_fault_in_a_gate_sends_nothing(gateway, world, fault):
    async def gate(exchange):
        raise fault

    enforcer, request = gateway
    enforcer.gates = MagicMock(__iter__=lambda _: iter([gate]))
    assert (request(), world.requests) == ("", [])


@pytest.mark.parametrize("name", ["read_through", "scrub_headers"])
def test_a_fault_in_scrubbing_returns_nothing(gateway, monkeypatch, name):
    monkeypatch.setattr(inspection.replies, name, fail)
    assert gateway[1]() == ""


def test_what_cannot_be_logged_is_refused(gateway, world):
    enforcer, request = gateway
    with contextlib.closing(open("/dev/full", "wb")) as full:  # noqa: PTH123
        os.dup2(full.fileno(), enforcer.audit._fd)
    assert "the audit log cannot be written" in request()
    assert not world.requests


def test_with_the_host_agent_dead_nothing_gets_out_and_it_comes_back(laptop, world):
    laptop.start("box")
    laptop.sc("secret", "set", "TOKEN", "--domain", "a.test", stdin=TOKEN)
    fence = Fence(laptop)
    poll = 'while :; do curl -s -m 1 -H "X-Key: $TOKEN" https://a.test/; echo >> /workspace/tries; done'
    fence.run(f"setsid --fork bash -c '{poll}' >/dev/null 2>&1")
    tries = fence.folder / "files/workspace/tries"
    wait_until(lambda: world.requests, "a request")

    os.kill(laptop.host_pid("agent"), signal.SIGKILL)
    world.requests.clear()
    wait_until(lambda: len(world.requests) > 2, "the supervisor to restart the host agent")
    assert world.requests[-1].headers["x-key"] == TOKEN

    for process in ("supervisor", "agent"):
        os.kill(laptop.host_pid(process), signal.SIGKILL)
    for _ in range(2):
        world.requests.clear()
        before = tries.stat().st_size
        wait_until(lambda before=before: tries.stat().st_size > before + 1, "more tries")
    assert not world.requests

    assert "while" in laptop.inside("ps -eo args")  # the next command takes the sandbox over as it is
    wait_until(lambda: world.requests, "a request")
    ids = [record["id"] for record in laptop.log()]
    assert ids == list(range(1, len(ids) + 1))
