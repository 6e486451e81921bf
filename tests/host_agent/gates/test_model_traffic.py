import asyncio
from types import SimpleNamespace

import pytest

from host_agent.api.settings import Settings
from host_agent.gates.model_traffic import ModelTraffic
from host_agent.policy.decision import Request


def exchange(domain, method):
    return SimpleNamespace(
        target=Request(domain, 443, method, "/v1/responses"),
        settings=Settings(),
        message_readers=[],
        request=SimpleNamespace(headers={}),
    )


@pytest.mark.parametrize(
    ("domain", "method", "in_conversation", "busy"),
    [
        ("api.openai.com", "POST", False, True),
        ("api.openai.com", "POST", True, False),
        ("api.openai.com", "GET", False, False),
        ("example.com", "POST", False, False),
    ],
)
def test_only_a_call_to_a_model_outside_any_conversation_counts(domain, method, in_conversation, busy):
    traffic = ModelTraffic()
    traffic.accounted_for = lambda: in_conversation
    asyncio.run(traffic(exchange(domain, method)))
    assert traffic.recent() == busy


def test_an_open_socket_counts_only_when_the_agent_speaks():
    in_conversation, socket = True, exchange("api.openai.com", "POST")
    traffic = ModelTraffic()
    traffic.accounted_for = lambda: in_conversation
    asyncio.run(traffic(socket))
    in_conversation, [read] = False, socket.message_readers
    read(b"{}", False)
    assert not traffic.recent()
    read(b"{}", True)
    assert traffic.recent()
