"""Chromium reads neither the system's certificates nor a variable, but a database in the user's home."""

import contextlib

from host_agent.errors import HostError
from host_agent.layout import PUBLIC_MOUNT
from host_agent.processes import Processes

_ADD_AUTHORITY = f"""
store="$HOME/.pki/nssdb"
! cmp -s {PUBLIC_MOUNT}/ca.pem "$store/sandcastle" && command -v certutil || exit 0
mkdir -p "$store"
[ -e "$store/cert9.db" ] || certutil -d "sql:$store" -N --empty-password
certutil -d "sql:$store" -D -n sandcastle  # an authority that has since been replaced
certutil -d "sql:$store" -A -n sandcastle -t C,, -i {PUBLIC_MOUNT}/ca.pem &&
    cat {PUBLIC_MOUNT}/ca.pem > "$store/sandcastle"
"""


async def trust_gateway_in_browsers(processes: Processes) -> None:
    with contextlib.suppress(HostError):  # a sandbox works without a browser
        await processes.capture("sh", "-c", _ADD_AUTHORITY, timeout=10)
