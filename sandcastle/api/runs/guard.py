"""Removes a run's sandbox if the process that began it dies first, by SIGKILL or otherwise.

A detached shell waits on a pipe, which costs a run next to nothing. If the pipe closes with no word that
all is well, the shell becomes `python -m sandcastle.api.runs.guard ID`.
"""

import contextlib
import os
import subprocess
import sys
import time
from collections.abc import Iterator

from sandcastle.api.runs import removal
from sandcastle.api.runs.claims import abandoned_runs, claimed, record_of
from sandcastle.base.errors import SandcastleError
from sandcastle.base.paths import state_folder
from sandcastle.base.processes import python_module
from sandcastle.base.reporter import Reporter

# In the background, so that it is no child of ours for a killer of process trees to find.
_WAIT = 'exec 3<&0; (read -r word <&3 || exec "$@" 3<&-) &'
_PAUSES = (0, 2, 10, 30, 60, 120, 300)
"""Before each try. A host may be out of reach for a while."""


def _post(sandbox_id: str) -> int:
    """Returns the pipe's end that keeps the guard waiting."""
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
    """Enter it before the sandbox is made. Whatever is left of that afterwards, the guard removes."""
    with os.fdopen(_post(sandbox_id), "wb", 0) as pipe, claimed(sandbox_id):
        try:
            yield
        finally:
            if not record_of(sandbox_id):
                with contextlib.suppress(BrokenPipeError):
                    pipe.write(b"gone\n")


def sweep() -> None:
    """For runs whose guard died too, as in a power cut."""
    for record in abandoned_runs():
        os.close(_post(record.id))


class _Diary(Reporter):
    def __init__(self, name: str) -> None:
        self._name = name

    def note(self, text: str) -> None:
        print(time.strftime("%F %T"), self._name, ascii(text), flush=True)


def main(sandbox_id: str) -> None:
    with claimed(sandbox_id):
        for pause in _PAUSES:
            time.sleep(pause)
            if not (record := record_of(sandbox_id)):
                return
            try:
                removal.remove(record, _Diary(record.name))
                return
            except removal.KeptError as error:
                _Diary(record.name).note(str(error))
                return
            except (SandcastleError, OSError) as error:
                _Diary(record.name).note(f"It could not be removed: {error}")


if __name__ == "__main__":
    main(sys.argv[1])
