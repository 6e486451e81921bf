"""What gates and features are given of a running sandbox."""

import contextlib
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from host_agent.api.launch import Launch
from host_agent.api.settings import Secret
from host_agent.control.server import ControlServer
from host_agent.gateway.enforcer import Enforcer
from host_agent.guest.link import GuestLink
from host_agent.guest.processes import Processes
from host_agent.store.layout import Layout


@dataclass(frozen=True)
class RunningSandbox:
    """What each part of the host agent is given to attach itself to."""

    layout: Layout
    launch: Launch
    guest: GuestLink
    processes: Processes
    control: ControlServer
    enforcer: Enforcer
    stop: Callable[[], None]
    """Stops the sandbox, as `sc stop` does."""
    until_stop: contextlib.AsyncExitStack
    """Left before the sandbox's processes are told to end. A crash skips it."""
    secrets: Callable[[], list[Secret]]
    """Those of its stdio MCP servers included."""
    on_open: list[Callable[[], Awaitable[None]]] = field(default_factory=list)
    """Awaited once everything is attached, just before the gateway opens."""
    on_configure: list[Callable[[], Awaitable[None]]] = field(default_factory=list)
    """Awaited after new settings or secrets have taken effect."""
    busy_checks: list[Callable[[], bool]] = field(default_factory=list)
    """While any is true, the sandbox is not idle."""
