"""Reads the start of a push. The pack behind it streams."""

import contextlib
import json
import zlib
from pathlib import Path

from mitmproxy import http

from host_agent.api.files import write_atomically
from host_agent.api.git import GitAccess
from host_agent.audit_log import AuditLog
from host_agent.gateway.exchange import Exchange, RefusalError, plain_refusal
from host_agent.gateway.gates.git.reading import on_whole_reply
from host_agent.policy import push as protocol
from host_agent.policy.decision import Decision
from host_agent.policy.git_reach import Ruling

_UPDATES_BYTES = 256 * 1024


class Pushes:
    def __init__(self, folder: Path, audit: AuditLog) -> None:
        self._audit = audit
        self._file = folder / "pushed.json"
        self._has_pushed = self._file.exists()

    def owns_branch(self, access: GitAccess) -> bool:
        return access.continues or self._has_pushed

    async def judge(self, exchange: Exchange) -> Ruling:
        access = exchange.settings.git
        try:
            push = protocol.read_push(await _decoded_start(exchange))
        except protocol.UnreadablePushError as error:
            raise RefusalError(f"the push cannot be checked: {error}") from None
        if push.updates:
            exchange.kind = "push"
            exchange.details["refs"] = [each.ref.decode(errors="replace")[:200] for each in push.updates[:20]]
        exchange.refusal_reply = lambda decision: _refusal(push, decision)

        def note_outcome(reply: bytes) -> None:
            accepted = protocol.was_accepted(push, reply, access.branch)
            said = Decision("allow", f"the git host {'accepted' if accepted else 'did not accept'} it")
            result = {"call": exchange.record_id, "outcome": "ok" if accepted else "error"}
            self._audit.note("push_result", exchange.target.domain, said, **result)
            if accepted and not self._has_pushed:
                self._has_pushed = True
                with contextlib.suppress(OSError):  # then the user is asked after a restart
                    write_atomically(self._file, json.dumps({"format": 1, "branch": access.branch}))

        if push.updates:
            on_whole_reply(exchange, note_outcome)
        decision = protocol.judge_push(push, access.branch, owns_branch=self.owns_branch(access))
        return Ruling(decision, writes=True, summary=f"git push over {access.branch} of {access.own}")


async def _decoded_start(exchange: Exchange) -> bytes:
    start = await exchange.body.peek(_UPDATES_BYTES)
    encoding = exchange.request.headers.get("content-encoding")
    if encoding is None:
        return start
    if encoding in ("gzip", "x-gzip"):
        with contextlib.suppress(zlib.error):
            return zlib.decompressobj(16 + zlib.MAX_WBITS).decompress(start, _UPDATES_BYTES)
    raise protocol.UnreadablePushError("it is neither plain nor gzipped")


def _refusal(push: protocol.Push, decision: Decision) -> http.Response:
    report = protocol.refusal_report(push, decision.reason)
    if report is None:
        return plain_refusal(decision)
    return http.Response.make(200, report, {"content-type": "application/x-git-receive-pack-result"})
