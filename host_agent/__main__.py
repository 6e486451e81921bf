"""`python -m host_agent ACTION ID`, which the laptop runs on the host.

`log` prints the audit log and `spending` the ledger. `check` takes a runtime's name for an id, and prints
nothing. The others print `LaunchEvent`s. A failure is told on stderr.
"""

import argparse
import contextlib
import os
import subprocess
import sys

from pydantic import ValidationError

from host_agent import lifecycle
from host_agent.api import audit_files
from host_agent.api.launch import Launch, LaunchEvent
from host_agent.errors import HostError
from host_agent.layout import Layout
from host_agent.lease.ledger import Ledger
from host_agent.runtimes.selection import runtime_of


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


def _print_log(layout: Layout, after: int) -> None:
    sys.stdout.buffer.write(b"\n" + audit_files.head_line(audit_files.read_head(layout.audit_log)))
    sys.stdout.buffer.writelines(audit_files.read_after(layout.audit_log, after))


def _check(runtime: str) -> None:
    """Starts the real thing where that is cheap, since only then do missing namespaces show."""
    launch = Launch.model_validate({"name": "check", "token": "", "runtime": runtime})
    runtime_of(Layout("0" * 12), launch).check()
    if runtime == "bubblewrap":
        trial = ["bwrap", "--unshare-all", "--ro-bind", "/", "/", "--proc", "/proc", "true"]
        if (result := subprocess.run(trial, capture_output=True, text=True)).returncode:
            raise HostError(
                f"bubblewrap cannot make its namespaces: {result.stderr.strip()}\n"
                "Allow unprivileged user namespaces on this machine, or use Docker."
            )


def main() -> None:
    parser = argparse.ArgumentParser(prog="host_agent")
    parser.add_argument("action", choices=["up", "state", "down", "destroy", "log", "spending", "check"])
    parser.add_argument("id")
    parser.add_argument("--after", type=int, default=0, help="the last record that `log` may leave out")
    arguments = parser.parse_args()
    os.umask(0o022)  # the sandbox's user must be able to read what is mounted for it
    try:
        if arguments.action == "check":
            _check(arguments.id)
        elif arguments.action == "log":
            _print_log(Layout(arguments.id), arguments.after)
        elif arguments.action == "spending":
            print(Ledger(Layout(arguments.id)).spent.model_dump_json())
        else:
            _report(_act(arguments.action, Layout(arguments.id)))
    except (HostError, OSError, ValidationError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
