import asyncio
import json
from types import SimpleNamespace

import pytest
from mitmproxy import http

from host_agent.api.mcp import McpPolicy
from host_agent.audit.log import AuditLog
from host_agent.gates.mcp.authorizer import LoggedCall
from host_agent.gates.mcp.remote import Forwarder
from host_agent.gates.mcp.reply_stream import EventStream, WholeReply
from host_agent.gateway.chain import GateChain
from host_agent.gateway.enforcer import Enforcer
from host_agent.gateway.exchange import Exchange
from host_agent.policy.decision import Decision
from host_agent.policy.mcp.messages import Sent
from host_agent.policy.mcp.replies import shown

POLICY = McpPolicy(tools={"find": "allow"})


def through(kind, data, size):
    reader = kind(lambda message: shown(POLICY, message))
    return b"".join(map(reader.feed, [*(data[i : i + size] for i in range(0, len(data), size)), b""]))


@pytest.mark.parametrize("size", [1, 7, 1000])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_a_listing_is_filtered_however_its_stream_is_cut(end, size):
    lines = [
        ": hello",
        "",
        "id: 4",
        'data: {"result": {"tools":',
        'data:[{"name": "find"}, {"name": "é"}]}}',
        "",
        "",
    ]
    assert through(EventStream, end.join(lines).encode(), size) == (
        b': hello\n\nid: 4\ndata: {"result": {"tools": [{"name": "find"}]}}\n\n'
    )


def test_a_page_that_is_not_json_passes_as_it_is():
    assert through(WholeReply, b"Who are you?", 5) == b"Who are you?"


def test_an_answer_that_comes_on_a_resumed_stream_ends_its_call(tmp_path):
    def stream(sent, call, data):
        exchange = Exchange(http.Request.make("GET", "https://a.test/"), None, None, None, None)
        forwarder.watch("a", exchange, sent, call)
        passed = exchange.reply_readers[0](
            http.Response.make(200, b"", {"content-type": "text/event-stream"})
        )(data)
        exchange.on_end[0]()
        return passed

    async def resume():
        call = LoggedCall(
            Enforcer(AuditLog(log, 1), GateChain(())), "a.test", {"tool": "find"}, Decision("allow", ""), 9
        )
        stream(Sent({"id": 3}, b""), call, b"id: 1\ndata:\n\n")
        return stream(None, None, b'data: {"id": 3, "result": {"content": [{"text": "x"}]}}\n\n')

    log, forwarder = tmp_path / "log", Forwarder(SimpleNamespace(policy=lambda _: POLICY))
    assert b"[sc:9]" in asyncio.run(resume())
    assert json.loads(log.read_text())["outcome"] == "ok"
