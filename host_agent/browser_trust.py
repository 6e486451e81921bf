"""Chromium reads neither the system's certificates nor a variable, but a database in the user's home."""

import contextlib

from host_agent.errors import HostError
from host_agent.layout import PUBLIC_MOUNT
from host_agent.processes import Processes

_ADD_AUTHORITY = f"""
store="$HOME/.pki/nssdb"
[ ! -e "$store/sandcastle" ] && command -v certutil || exit 0
mkdir -p "$store"
[ -e "$store/cert9.db" ] || certutil -d "sql:$store" -N --empty-password
certutil -d "sql:$store" -A -n sandcastle -t C,, -i {PUBLIC_MOUNT}/ca.pem && touch "$store/sandcastle"
"""


async def trust_gateway_in_browsers(processes: Processes) -> None:
    with contextlib.suppress(HostError):  # a sandbox works without a browser
        await processes.capture("sh", "-c", _ADD_AUTHORITY, timeout=10)
