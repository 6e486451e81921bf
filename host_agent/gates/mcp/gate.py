"""The MCP gate: every message to an MCP server, remote or stdio, passes through it."""

import json
import uuid

from mitmproxy import http

from host_agent.api.mcp import STDIO_DOMAIN, Program
from host_agent.api.sandbox import ExecInServer, Exited
from host_agent.control.server import Caller
from host_agent.gates.mcp.authorizer import Authorizer, LoggedCall
from host_agent.gates.mcp.remote import Forwarder, address_to
from host_agent.gates.mcp.stdio_servers import StdioServers
from host_agent.gateway.exchange import AnsweredError, Exchange, RefusalError, plain_refusal, refusal_text
from host_agent.gateway.limits import MB
from host_agent.gateway.running_sandbox import RunningSandbox
from host_agent.guest.processes import run_for_caller
from host_agent.policy.decision import Decision
from host_agent.policy.mcp import replies, routes
from host_agent.policy.mcp.messages import MalformedError, Message, Sent, read_message
from host_agent.policy.mcp.methods import CALL, decide_message
from host_agent.util.errors import HostError

MESSAGE_BYTES = 4 * MB


class McpGate:
    def __init__(self, sandbox: RunningSandbox) -> None:
        self._enforcer = sandbox.enforcer
        self._authorizer = Authorizer(sandbox.enforcer, sandbox.layout.root / "tool-limits")
        self._forwarder = Forwarder(self._authorizer)
        self._stdio = StdioServers(sandbox)
        sandbox.control.handle(ExecInServer, self._exec_in_server)
        self._sandbox = sandbox
        sandbox.on_open.append(self._open)

    async def _open(self) -> None:
        # Registered last, so that the servers stop first, while the lease still meters their calls.
        self._sandbox.until_stop.push_async_callback(self._stdio.stop)
        self._sandbox.on_configure.append(self._stdio.sync)
        # Settings exist this early only after a crash. Without them, every server would look removed.
        if self._enforcer.settings.tools:
            await self._stdio.sync()

    async def _exec_in_server(self, call: ExecInServer, caller: Caller) -> Exited:
        return await run_for_caller(await self._stdio.processes(call.server), call.command, caller)

    async def __call__(self, exchange: Exchange) -> Decision | None:
        if exchange.from_server:  # a server's own policy denies it the other servers
            return None
        servers, target = self._enforcer.settings.tools, exchange.target
        if target.domain == STDIO_DOMAIN:
            raise AnsweredError(await self._answer_for_stdio(exchange))
        if not (name := routes.server_at(target, servers)):
            return None
        sent = await self._read(name, exchange)
        address_to(name, routes.remotes(servers)[name], exchange)
        call = await self._authorize(name, exchange, sent) if sent else None
        self._forwarder.watch(name, exchange, sent, call)
        return None

    async def _read(self, name: str, exchange: Exchange) -> Sent | None:
        """None for the requests that open a stream and end a session, which carry no message."""
        exchange.details["server"] = name
        exchange.refusal_reply = lambda decision: _refusal(None, decision, 400)
        body = await exchange.whole_body(MESSAGE_BYTES)
        if exchange.target.method != "POST":
            if body:
                raise RefusalError("only a POST may carry an MCP message", 400)
            return None
        headers = [(key.lower(), value) for key, value in exchange.request.headers.items(multi=True)]
        try:
            sent = read_message(headers, body)
        except MalformedError as problem:
            raise RefusalError(str(problem), 400) from None
        exchange.details["mcp_method"] = sent.method[:100]
        exchange.refusal_reply = lambda decision: _refusal(sent, decision, 403)
        return sent

    async def _authorize(self, name: str, exchange: Exchange, sent: Sent) -> LoggedCall | None:
        """Raises unless the message may go on."""
        if sent.method != CALL:
            decision = decide_message(self._authorizer.policy(name), sent)
            if decision.verdict != "allow":
                raise RefusalError(decision.reason)
            return None
        call = await self._authorizer.judge_call(name, exchange.target.domain, sent)
        exchange.refusal_reply = lambda decision: _refusal(sent, decision, 403, call.record)
        if call.decision.verdict != "allow":
            raise AnsweredError(exchange.refusal_reply(call.decision))
        return call

    async def _answer_for_stdio(self, exchange: Exchange) -> http.Response:
        target, name = exchange.target, exchange.target.target.removeprefix("/")
        server = self._enforcer.settings.tools.get(name)
        if not (server and isinstance(server.reached, Program)):
            raise RefusalError("this sandbox has no stdio MCP server of that name", 404)
        if target.method != "POST":  # there is no stream to open, and no session to end
            return http.Response.make(405, b"", {"allow": "POST"})
        sent = await self._read(name, exchange)
        assert sent
        if not (call := await self._authorize(name, exchange, sent)):
            decision = decide_message(server.policy, sent)
            self._enforcer.audit.record("request", target.domain, decision, **exchange.details)
        session = exchange.request.headers.get("mcp-session-id", "")
        try:
            answer = await self._stdio.forward(name, session, sent)
            answer = answer and replies.shown(self._authorizer.policy(name), answer)
            answer = call.answered(answer) if call and answer else answer
        except HostError as problem:
            answer = _failure(sent, str(problem), replies.INTERNAL_ERROR, call.record if call else None)
        finally:
            if call:
                call.end("aborted")
        response = _as_json(answer) if answer else http.Response.make(202)
        if sent.method == "initialize":  # only to tell whose request a cancellation is about
            response.headers["mcp-session-id"] = uuid.uuid4().hex
        return response


def _failure(sent: Sent | None, text: str, code: int, record: int | None) -> Message:
    text = f"{text} [sc:{record}]" if record else text
    if sent and sent.method == CALL:
        return replies.failed_call(sent.id, text)
    return replies.error(sent and sent.id, code, text)


def _refusal(sent: Sent | None, decision: Decision, status: int, record: int | None = None) -> http.Response:
    """A request gets its answer with status 200, or clients would take it for a fault of the connection."""
    answer = _failure(sent, refusal_text(decision).strip(), replies.INVALID_REQUEST, record)
    response = _as_json(answer, 200 if sent and sent.method and sent.id is not None else status)
    response.headers["x-sandcastle-reason"] = plain_refusal(decision).headers["x-sandcastle-reason"]
    return response


def _as_json(message: Message, status: int = 200) -> http.Response:
    return http.Response.make(status, json.dumps(message).encode(), {"content-type": "application/json"})
