"""`python -m host_agent ACTION ID`, which the laptop runs on the host.

`log` prints the audit log, and the others print `LaunchEvent`s. A failure is told on stderr.
"""

import argparse
import contextlib
import os
import shutil
import sys

from pydantic import ValidationError

from host_agent import lifecycle
from host_agent.api.launch import Launch, LaunchEvent
from host_agent.errors import HostError
from host_agent.layout import Layout


def _report(event: LaunchEvent) -> None:
    with contextlib.suppress(BrokenPipeError):  # finish the step even if the laptop has gone
        os.write(1, event.model_dump_json(exclude_defaults=True).encode() + b"\n")


def _act(action: str, layout: Layout) -> LaunchEvent:
    if action == "up":
        return lifecycle.up(layout, Launch.model_validate_json(sys.stdin.buffer.read()), _report)
    if action == "state":
        return lifecycle.state(layout)
    (lifecycle.down if action == "down" else lifecycle.destroy)(layout)
    return LaunchEvent()


def _print_log(layout: Layout, offset: int) -> None:
    with contextlib.suppress(FileNotFoundError), layout.audit_log.open("rb") as log:
        log.seek(offset)
        shutil.copyfileobj(log, sys.stdout.buffer)


def main() -> None:
    parser = argparse.ArgumentParser(prog="host_agent")
    parser.add_argument("action", choices=["up", "state", "down", "destroy", "log"])
    parser.add_argument("id")
    parser.add_argument("--offset", type=int, default=0, help="where `log` starts, in bytes")
    arguments = parser.parse_args()
    os.umask(0o022)  # the sandbox's user must be able to read what is mounted for it
    try:
        layout = Layout(arguments.id)
        if arguments.action == "log":
            _print_log(layout, arguments.offset)
        else:
            _report(_act(arguments.action, layout))
    except (HostError, OSError, ValidationError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
