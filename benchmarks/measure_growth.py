"""What ten times as much of each thing costs."""

import json

from benchmarks import origin, table
from benchmarks.loads import requests_per_second
from benchmarks.measure_commands import start_and_command
from benchmarks.table import milliseconds
from host_agent.audit_log import AuditLog
from host_agent.policy.decision import Decision

_FLAT = 1.25
"""What counts as no growth, given the noise of a shared machine."""


def _tenfold(thing, small, grow_to, whole, each_request=None):
    """`whole` may cost ten times as much, and `each_request` no more. They map a name to its milliseconds."""
    each_request = each_request or {}
    found = []
    for size in (small, 10 * small):
        grow_to(size)
        found.append(table.in_turn(whole | each_request, 3))
    for name, large in found[1].items():
        beside = (f"{small:,}", found[0][name], "at most", 10 if name in whole else _FLAT)
        table.compare(f"{10 * small:,} {thing}: {name}", "ms", large, *beside)


def _command(laptop, line):
    return {f"`{line}`": lambda: milliseconds(lambda: laptop.sc(*line.split()[1:]))}


def _request(laptop):
    def inside(script):
        return laptop.inside(script, sandbox="box")

    return {"a request": lambda: 1000 / requests_per_second(inside, origin.PLAIN)}


def measure_more_sandboxes(sandboxed):
    def grow_to(count):
        for number in range(len(sandboxed.records()), count):
            sandboxed.start(f"other-{number}")

    _tenfold("sandboxes", 2, grow_to, _command(sandboxed, "sc ls"), _request(sandboxed))


def measure_more_rules(sandboxed):
    def grow_to(count):
        rules = [origin.PLAIN, *(f"site-{number}.test GET /v1/*" for number in range(count - 1))]
        sandboxed.write(".sc/allowlist.txt", "\n".join(rules))
        sandboxed.sc("policy", "apply")

    starting = {"a start": lambda: start_and_command(sandboxed)}
    _tenfold("rules", 1000, grow_to, starting, _request(sandboxed))


def measure_more_log_records(sandboxed):
    [file] = sandboxed.home.glob(".local/state/sandcastle/hosted/*/audit.jsonl")

    def grow_to(count):
        sandboxed.sc("stop")
        log, allowed = AuditLog(file, 1000), Decision("allow", f"allowed by `{origin.PLAIN}`")
        for _ in range(count - json.loads(file.read_bytes().splitlines()[-1])["id"]):
            log.record("request", origin.PLAIN, allowed, method="GET", path="/small", port=443)
        sandboxed.start()

    reading = _command(sandboxed, "sc log --verify") | _command(sandboxed, "sc report")
    _tenfold("log records", 5000, grow_to, reading, _request(sandboxed))


def measure_larger_repository(laptop):
    def grow_to(count):
        for number in range(count):
            laptop.write(f"{number // 100}/{number}.py", f"value_{number} = {number}\n" * 100)
        laptop.git("add", ".")
        laptop.git("commit", "--quiet", "--message", "Grow")

    _tenfold("files", 1000, grow_to, {"a start": lambda: start_and_command(laptop)})
