"""Removes a run's sandbox if the process that began it dies first, by SIGKILL or otherwise.

A detached shell waits on a pipe, which costs a run next to nothing. If the pipe closes before the run
has written a line to it, the shell runs `python -m sandcastle.api.runs.guard ID`.
"""

import contextlib
import os
import subprocess
import sys
import time
from collections.abc import Iterator

from sandcastle.api.runs import removal
from sandcastle.api.runs.locks import abandoned_runs, claimed, record_of
from sandcastle.base.errors import SandcastleError
from sandcastle.base.paths import state_folder
from sandcastle.base.processes import python_module
from sandcastle.base.reporter import Reporter

# In the background, so that it is no child of ours for a killer of process trees to find.
_WAIT = 'exec 3<&0; (read -r word <&3 || exec "$@" 3<&-) &'
_RETRY_DELAYS = (0, 2, 10, 30, 60, 120, 300)
"""Seconds before each attempt. A host may be unreachable for a while."""


def _start_guard(sandbox_id: str) -> int:
    """Starts a guard. Returns the write end of its pipe: it waits while that is open."""
    command, environment = python_module(__spec__.name)
    waits_on, ours = os.pipe()
    with os.fdopen(waits_on) as stdin, (state_folder() / "runs.log").open("a") as log:
        subprocess.run(
            ["/bin/sh", "-c", _WAIT, "sc-run-guard", *command, sandbox_id],
            stdin=stdin,
            stdout=log,
            stderr=log,
            env=environment,
            cwd="/",
            start_new_session=True,
            check=True,
        )
    return ours


@contextlib.contextmanager
def guarded(sandbox_id: str) -> Iterator[None]:
    """Enter it before the sandbox is made. The guard removes the sandbox if it outlives the block."""
    with os.fdopen(_start_guard(sandbox_id), "wb", 0) as pipe, claimed(sandbox_id):
        try:
            yield
        finally:
            if not record_of(sandbox_id):
                with contextlib.suppress(BrokenPipeError):
                    pipe.write(b"gone\n")


def sweep() -> None:
    """Starts a new guard for each run whose guard died too, as in a power cut."""
    for record in abandoned_runs():
        os.close(_start_guard(record.id))


class _LogReporter(Reporter):
    def __init__(self, name: str) -> None:
        self._name = name

    def note(self, text: str) -> None:
        print(time.strftime("%F %T"), self._name, ascii(text), flush=True)


def main(sandbox_id: str) -> None:
    with claimed(sandbox_id):
        for pause in _RETRY_DELAYS:
            time.sleep(pause)
            if not (record := record_of(sandbox_id)):
                return
            try:
                removal.remove(record, _LogReporter(record.name))
                return
            except removal.KeptError as error:
                _LogReporter(record.name).note(str(error))
                return
            except (SandcastleError, OSError) as error:
                _LogReporter(record.name).note(f"It could not be removed: {error}")


if __name__ == "__main__":
    main(sys.argv[1])
