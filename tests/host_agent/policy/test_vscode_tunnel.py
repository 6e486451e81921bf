import pytest

from host_agent.api.editors import Tunnel
from host_agent.policy.decision import Request
from host_agent.policy.vscode_tunnel import objection

TUNNEL = Tunnel(name="box-0123", id="calm-pond-1", cluster="euw", cli_commit="0" * 40)
OWN = "/tunnels/calm-pond-1"
ELSEWHERE, RENAMED, SHARED = "may only host", "renamed or shared", "shared with others"
ANYONE = {"type": "Anonymous", "scopes": ["connect"]}


def port(*entries, **fields):
    return {"portNumber": 3000, "protocol": "auto", "accessControl": {"entries": list(entries)}, **fields}


@pytest.mark.parametrize(
    ("method", "target", "body", "reason"),
    [
        ("GET", f"{OWN}?includePorts=true&tokenScopes=host", None, None),
        ("GET", f"/api/v1{OWN}", None, None),
        ("PUT", OWN, {"tunnelId": "calm-pond-1", "name": None, "labels": ["box-0123", "_flag4"]}, None),
        ("PUT", f"{OWN}/endpoints/a-relay", {"hostId": "a"}, None),
        ("DELETE", f"{OWN}/endpoints/a", None, None),
        ("PUT", f"{OWN}/ports/3000", port(), None),
        ("PUT", f"{OWN}/ports/3000", port(ANYONE | {"isDeny": True}), None),
        ("GET", "/tunnels?global=true", None, ELSEWHERE),
        ("GET", "/tunnels/laptop-1", None, ELSEWHERE),
        ("GET", f"{OWN}2", None, ELSEWHERE),
        ("GET", f"{OWN}/../laptop-1", None, ELSEWHERE),
        ("GET", f"{OWN}/ports/..%2f..%2flaptop-1", None, ELSEWHERE),
        ("DELETE", OWN, None, ELSEWHERE),
        ("POST", f"{OWN}/ports", port(ANYONE), ELSEWHERE),
        ("GET", f"{OWN}?tokenScopes=host,manage", None, "no other kind"),
        ("GET", f"{OWN}?tokenScopes=host&Token%53copes=connect", None, "no other kind"),
        ("PUT", OWN, None, "plain JSON"),
        ("PUT", OWN, {"labels": ["laptop"]}, RENAMED),
        ("PUT", OWN, {"Labels": ["laptop"]}, RENAMED),
        ("PUT", OWN, {"tunnelId": "laptop-1"}, RENAMED),
        ("PUT", OWN, {"accessControl": {"entries": [ANYONE]}}, RENAMED),
        ("PUT", OWN, {"ports": [port(ANYONE)]}, RENAMED),
        ("PUT", f"{OWN}/ports/3000", port(ANYONE), SHARED),
        ("PUT", f"{OWN}/ports/3000", port(ANYONE | {"isDeny": "false"}), SHARED),
        ("PUT", f"{OWN}/ports/3000", {"AccessControl": {"entries": [ANYONE]}}, SHARED),
        ("PUT", f"{OWN}/ports/3000", {"accessControl": {"Entries": [ANYONE]}}, SHARED),
        ("PUT", f"{OWN}/ports/3000", {"accessControl": [ANYONE]}, SHARED),
    ],
)
def test_the_login_only_hosts_its_own_tunnel(method, target, body, reason):
    found = objection(TUNNEL, Request(TUNNEL.api_domain, 443, method, target), body)
    assert reason in found if reason else found is None


def test_a_method_override_is_refused():
    assert ELSEWHERE in objection(
        TUNNEL, Request(TUNNEL.api_domain, 443, "GET", OWN, frozenset({"PUT"})), None
    )


@pytest.mark.parametrize(
    ("path", "allowed"),
    [("Host/Connect/calm-pond-1", True), ("Host/Connect/theirs", False), ("Client/Connect/theirs", False)],
)
def test_the_relay_leads_to_no_strangers_tunnel(path, allowed):
    request = Request(TUNNEL.relay_domain, 443, "GET", f"/api/v1/{path}", frozenset({"POST"}))
    assert (objection(TUNNEL, request, None) is None) == allowed
