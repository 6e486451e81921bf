"""What a sandbox may ask of the tunnel service: to host its own tunnel, privately, under its own name.

The login could do anything to any tunnel of the account, the laptop's included.
"""

import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import parse_qsl

from host_agent.api.editors import Tunnel
from host_agent.policy.decision import Request
from host_agent.policy.gate_kind import GateKind

_ROUTINE_LABEL = re.compile(r"protocolv\d+|_flag\d+|vscode-server-launcher")


def objection(tunnel: Tunnel, request: Request, body: Mapping[str, Any] | None) -> str | None:
    """For a request to one of the tunnel's two domains. `body` is that of a PUT, if it is a JSON object."""
    elsewhere = f"the VS Code login may only host this sandbox's own tunnel, {tunnel.name}"
    if request.domain == tunnel.relay_domain:
        return None if request.path == f"/api/v1/Host/Connect/{tunnel.id}" else elsewhere
    route = re.fullmatch(
        rf"(?:/api/v1)?/tunnels/{tunnel.id}(?:/(ports|endpoints)(/[\w-]+)?)?", request.path, re.ASCII
    )
    if not route or request.methods != {request.method}:
        return elsewhere
    for name, value in parse_qsl(request.target.partition("?")[2]):
        if name.lower().startswith("tokenscopes") and value != "host":
            return "the sandbox may have a token to host its tunnel, and no other kind"
    part, one = route.groups()
    if request.method == "GET" or (request.method == "DELETE" and one):
        return None
    if request.method != "PUT" or (part and not one):
        return elsewhere
    if body is None:
        return "a change to the tunnel must be a plain JSON object"
    if part == "ports":
        return None if _is_private_port(body) else "a port of the tunnel may not be shared with others"
    return None if part or _keeps_identity(tunnel, body) else "the tunnel may not be renamed or shared"


def _given(fields: Mapping[str, Any]) -> set[str]:
    """The CLI also sends the fields that it leaves empty."""
    return {name for name, value in fields.items() if value not in (None, [], {})}


def _is_private_port(port: Mapping[str, Any]) -> bool:
    access = port.get("accessControl") or {}
    if _given(port) - {"portNumber", "protocol", "accessControl", "isDefault"}:
        return False
    if not isinstance(access, dict) or _given(access) - {"entries"}:
        return False
    entries = access.get("entries") or []
    return isinstance(entries, list) and all(isinstance(e, dict) and e.get("isDeny") is True for e in entries)


def _keeps_identity(tunnel: Tunnel, change: Mapping[str, Any]) -> bool:
    """Its name is a label, and with another tunnel's the user's editor would come here in its place."""
    labels = change.get("labels") or []
    return (
        _given(change) <= {"tunnelId", "clusterId", "labels"}
        and change.get("tunnelId") in (None, tunnel.id)
        and change.get("clusterId") in (None, tunnel.cluster)
        and isinstance(labels, list)
        and all(label == tunnel.name or _ROUTINE_LABEL.fullmatch(str(label)) for label in labels)
    )


class TunnelKind(GateKind):
    """Limits the VS Code login to this sandbox's tunnel."""

    name = "tunnel"
    factory = "host_agent.gates.tunnel:create_gate"
