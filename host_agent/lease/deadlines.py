"""Tells an EC2 host's watchdog, `infra/watchdog.py`, how long this sandbox needs the host."""

import time

from host_agent.api.files import write_atomically
from host_agent.layout import Layout


def hold(layout: Layout, seconds: float) -> None:
    write_atomically(layout.volatile / "deadline", str(int(time.time() + seconds)))


def holders(layout: Layout) -> int:
    """How many sandboxes share the host just now."""
    return max(1, len(list(layout.volatile.parent.glob("*/deadline"))))


def end_run(layout: Layout) -> None:
    for name in ("deadline", "lease-run.json"):
        (layout.volatile / name).unlink(missing_ok=True)
