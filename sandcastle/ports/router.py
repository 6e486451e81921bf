"""The router: one port on the laptop's loopback for all sandboxes. The daemon runs it."""

import asyncio
import contextlib
import fcntl
import threading
from typing import IO

from host_agent.util.files import locked
from sandcastle.base.errors import SandcastleError
from sandcastle.base.paths import state_folder
from sandcastle.ports import urls
from sandcastle.ports.http_proxy import ProxyConnection
from sandcastle.ports.loopback import LoopbackPort
from sandcastle.ports.streams import Stream
from sandcastle.state import records

_FIRST_CHOICES = range(7263, 7563)


class Router:
    def __init__(self) -> None:
        self._lock_file: IO[str] | None = None
        if urls.router_was_used():
            self.start()

    def start(self) -> str | None:
        """Returns an error, or None if this daemon or another now answers on `urls.router_port()`."""
        try:
            self._start()
        except (SandcastleError, OSError) as error:
            return str(error)
        return None

    def _start(self) -> None:
        with locked(state_folder() / "router-start.lock"), contextlib.ExitStack() as on_failure:
            lock_file = on_failure.enter_context((state_folder() / "router.lock").open("a"))
            try:
                fcntl.flock(lock_file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                return
            port = on_failure.enter_context(_open_port())
            urls.save_router_port(port.number)
            serving = port.serve(lambda reader, writer: ProxyConnection(Stream(reader, writer)).run())
            threading.Thread(target=asyncio.run, args=(serving,), daemon=True).start()
            self._lock_file = lock_file
            on_failure.pop_all()

    def is_wanted(self) -> bool:
        """True while any sandbox exists, even a stopped one, whose address should say so."""
        return self._lock_file is not None and bool(records.load_all())


def _open_port() -> LoopbackPort:
    for number in filter(None, (urls.router_port(), *_FIRST_CHOICES)):
        with contextlib.suppress(OSError):
            return LoopbackPort(number)
    raise SandcastleError(f"The router found no free port from {_FIRST_CHOICES[0]} to {_FIRST_CHOICES[-1]}.")
