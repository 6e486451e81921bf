"""`python -m tests.lab.side_by_side` runs every test, in several labs at once, since each often waits."""

import subprocess
import sys
import tempfile
import time

# Only the second needs the lab's Docker engine, whose images are slow to build.
_SELECTIONS = (
    ("-m", "ec2", "--ignore=tests/test_main_job.py"),
    ("-m", "root and not ec2"),
    ("-m", "not root", "--half=0"),
    ("-m", "not root", "--half=1"),
    ("tests/test_main_job.py",),
)


def _start(selection, report):
    sealed = [sys.executable, "-m", "tests.lab.seal", sys.executable, "-m", "pytest"]
    return subprocess.Popen([*sealed, *selection, *sys.argv[1:]], stdout=report, stderr=report)


def main():
    began = time.monotonic()
    # The first speaks as it goes, and the others when they have ended.
    reports = [None, *(tempfile.TemporaryFile("w+") for _ in _SELECTIONS[1:])]  # noqa: SIM115
    labs = list(map(_start, _SELECTIONS, reports))
    for lab, report in zip(labs, reports, strict=True):
        lab.wait()
        if report:
            report.seek(0)
            print(report.read(), flush=True)
    failed = sum(bool(lab.returncode) for lab in labs)
    print(
        f"{len(labs) - failed} of {len(labs)} labs passed, in {(time.monotonic() - began) / 60:.1f} minutes."
    )
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())
