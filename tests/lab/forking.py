"""Runs `python -m MODULE` in a fork of a process that has done its imports, which are most of a short run.

Commands on a terminal or in the background, the docs' and the installed ones all start a Python of their own.
"""

import contextlib
import multiprocessing
import os
import runpy
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor

_context = multiprocessing.get_context("forkserver")
_context.set_forkserver_preload(["tests.lab.forking_imports"])


def _become(argv, cwd, env, ends):
    for number, end in enumerate(ends):
        os.dup2(end.fileno(), number)
        end.close()
    sys.stdin = os.fdopen(0, errors="surrogateescape", closefd=False)
    sys.stdout = os.fdopen(1, "w", errors="surrogateescape", closefd=False)
    sys.stderr = os.fdopen(2, "w", buffering=1, errors="backslashreplace", closefd=False)
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    time.tzset()
    sys.argv, tempfile.tempdir = argv, None
    runpy.run_module(argv[0], run_name="__main__")


def _feed(end, mode, stdin):
    with (
        contextlib.suppress(BrokenPipeError),
        end,
        os.fdopen(end.fileno(), f"w{mode}", closefd=False) as pipe,
    ):
        pipe.write(stdin)


def _drain(end, mode):
    with end, os.fdopen(end.fileno(), f"r{mode}", closefd=False) as pipe:
        return pipe.read()


def run_module(argv, *, stdin, cwd, env):
    """As `subprocess.run` would. Text in and out, unless `stdin` is bytes."""
    argv, mode = list(map(str, argv)), "" if isinstance(stdin, str) else "b"
    (their_in, our_in), (our_out, their_out), (our_err, their_err) = (_context.Pipe(False) for _ in range(3))
    with their_in, their_out, their_err:
        given = (argv, cwd, {name: str(env[name]) for name in env}, (their_in, their_out, their_err))
        process = _context.Process(target=_become, args=given)
        process.start()
    pool = ThreadPoolExecutor(2)
    try:
        pool.submit(_feed, our_in, mode, stdin)
        errors = pool.submit(_drain, our_err, mode)
        printed = _drain(our_out, mode), errors.result()
        process.join()
    finally:
        process.kill()  # after a time-out
        pool.shutdown(wait=False)
    return subprocess.CompletedProcess(argv, process.exitcode, *printed)
