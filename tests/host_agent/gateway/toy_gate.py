"""A whole gate in one module: it opens a.test/tea with no rule, and refuses milk there."""

from mitmproxy import http

from host_agent.policy.decision import Decision
from host_agent.policy.gate_kind import GateKind


class ToyKind(GateKind):
    name = "toy"
    factory = f"{__name__}:create_gate"
    refusal_format = f"{__name__}:refusal_format"

    def inspected_domains(self):
        return {"a.test": "the toy gate"}

    def grant(self, request):
        return Decision("allow", "tea is free") if is_tea(request) else None

    def limit(self, request):
        if is_tea(request) and request.method == "DELETE":
            return Decision("deny", "tea cannot be deleted")
        return None


def is_tea(request):
    return (request.domain, request.path) == ("a.test", "/tea")


def create_gate(sandbox):
    async def check(exchange):
        if is_tea(exchange.target) and b"milk" in await exchange.whole_body():
            return Decision("deny", "milk is not served")
        return None

    return check


def refusal_format(exchange):
    return (lambda decision: http.Response.make(418, decision.reason)) if is_tea(exchange.target) else None
