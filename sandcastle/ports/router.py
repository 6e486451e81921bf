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
from sandcastle.ports.http_proxy import Visit
from sandcastle.ports.loopback import LoopbackPort
from sandcastle.ports.streams import Stream
from sandcastle.state import records

_FIRST_CHOICES = range(7263, 7563)


class Router:
    def __init__(self) -> None:
        self._claim: IO[str] | None = None
        if urls.was_used():
            self.start()

    def start(self) -> str | None:
        """Why it could not. Otherwise it answers at `router_port.load()`, from this daemon or another."""
        try:
            self._start()
        except (SandcastleError, OSError) as error:
            return str(error)
        return None

    def _start(self) -> None:
        with locked(state_folder() / "router-start.lock"), contextlib.ExitStack() as on_failure:
            claim = on_failure.enter_context((state_folder() / "router.lock").open("a"))
            try:
                fcntl.flock(claim, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                return
            port = on_failure.enter_context(_open_port())
            urls.save(port.number)
            serving = port.serve(lambda reader, writer: Visit(Stream(reader, writer)).run())
            threading.Thread(target=asyncio.run, args=(serving,), daemon=True).start()
            self._claim = claim
            on_failure.pop_all()

    def is_wanted(self) -> bool:
        """Also for a stopped sandbox, whose address should say that it is stopped."""
        return self._claim is not None and bool(records.load_all())


def _open_port() -> LoopbackPort:
    for number in filter(None, (urls.load(), *_FIRST_CHOICES)):
        with contextlib.suppress(OSError):
            return LoopbackPort(number)
    raise SandcastleError(f"The router found no free port from {_FIRST_CHOICES[0]} to {_FIRST_CHOICES[-1]}.")
