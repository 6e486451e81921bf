"""Audit logs made up for a test, in the real format."""

from datetime import UTC, datetime, timedelta

from host_agent.util.audit_format import Link, seal
from sandcastle.audit.report.build import build
from sandcastle.audit.report.statements import read_statements
from sandcastle.audit.verification import Chain

_START = datetime(2026, 3, 4, 10, tzinfo=UTC)


class Log:
    """Its records are a second apart."""

    def __init__(self):
        self.lines, self.head = [], Link()

    def add(self, kind, domain="", verdict="allow", reason="a rule allows it", **details):
        number = self.head.id + 1
        time = (_START + timedelta(seconds=number)).isoformat(timespec="milliseconds")
        start = {"format": 1, "id": number, "time": time, "kind": kind, "domain": domain}
        line, digest = seal(self.head.hash, start | {"verdict": verdict, "reason": reason} | details)
        self.lines.append(line)
        self.head = Link(number, digest)
        return number

    def tool(self, tool, outcome, server="tracker"):
        call = self.add("tool", server=server, tool=tool, arguments_sha256="ab" * 32)
        if outcome:
            self.add("tool_result", call=call, server=server, tool=tool, outcome=outcome, ms=7)
        return call

    def report(self, claims=None, **options):
        statements = read_statements(claims.encode(), "claims.md") if claims else []
        return build("box", Chain(self.lines, self.head), statements, **options)


def told(report, section):
    """A section of a report's JSON: each line's records, by its words."""
    lines = report["sections"][section]["lines"]
    return {f"{line['subject']} {line['text']}".strip(): line["records"] for line in lines}


def busy_log(text="words"):
    """One of everything, with `text` wherever a sandbox or a server has a say."""
    log = Log()
    log.add("policy", afresh=True, added=["a.test", "b.test"], changed_secrets={"TOKEN": ["a.test"]})
    for _ in range(2):
        log.add("request", "a.test", secrets=["TOKEN"], method="GET", path=f"/{text}")
    log.add("reply", "a.test", reason="the server answered with status 500", call=3, status=500)
    log.add("request", "evil.test", "deny", f"{text} is not on the allowlist")
    log.add("tunnel", "pinned.test", port=8443)
    asked = log.add("approval", "a.test", "ask", method="DELETE", path=f"/{text}")
    log.add("answer", "a.test", "ask", "the user said yes", call=asked)
    for outcome in ("ok", "error", "empty", None):
        log.tool(text, outcome)
    log.add("tool", "", "deny", "it is not listed", server="tracker", tool="delete")
    for _ in range(2):
        call = log.add("model", "api.anthropic.com", model=text)
        usage = {"input_tokens": 1000, "output_tokens": 50, "dollars": 0.25}
        log.add("model_result", "api.anthropic.com", call=call, model=text, outcome="ok", **usage)
    push = {"path": "/acme/shop.git/git-receive-pack"}
    call = log.add("push", "github.com", refs=["refs/heads/sc/box"], **push)
    log.add("push_result", "github.com", call=call, outcome="ok")
    log.add("push", "github.com", "deny", "only its own branch", refs=[f"refs/heads/{text}"], **push)
    log.add("aws", "s3.amazonaws.com", profile="dev", account="123456789012", service="s3", operation=text)
    log.add("policy", added=["c.test"], changed_settings={"agents.web_search": "true"})
    log.add("host", dollars=1.5)
    files = [{"path": text, "added": 3, "removed": 1}, {"path": "logo.png", "added": None, "removed": None}]
    log.add(
        "changes",
        branch="sc/box",
        base="a" * 40,
        commits=[{"commit": "b" * 40, "subject": text}],
        files=files,
    )
    return log
