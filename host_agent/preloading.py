"""Imports the host agent's libraries while the runtime starts the guest, which is mostly waiting."""

import contextlib
import gc
import importlib
import sys
import threading
from collections.abc import Iterator

_MODULES = ("uvloop", "host_agent.service", "host_agent.online")
_TURN_SECONDS = 0.0005
"""The other thread waits this long for the interpreter after each system call."""


def _import_all() -> None:
    with contextlib.suppress(Exception):  # the host agent meets it again, and reports it
        for name in _MODULES:
            importlib.import_module(name)


@contextlib.contextmanager
def preloading() -> Iterator[None]:
    """No thread is left when the block ends, so it is safe to fork."""
    usual, importing = sys.getswitchinterval(), threading.Thread(target=_import_all)
    gc.disable()  # what is imported stays for good
    sys.setswitchinterval(_TURN_SECONDS)
    importing.start()
    try:
        yield
    finally:
        importing.join()
        sys.setswitchinterval(usual)
