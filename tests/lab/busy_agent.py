"""Runs in a sandbox, and keeps every kind of traffic going until ~/enough exists."""

import http.client
import itertools
import os
import ssl
import subprocess
import threading
import time
from pathlib import Path

HOME = Path.home()
TRUST = ssl.create_default_context()


def note(file, text):
    with (HOME / file).open("a") as notes:
        print(text, file=notes)


def fetch(domain, path, body=None):
    connection = http.client.HTTPSConnection(domain, context=TRUST, timeout=20)
    try:
        connection.request("POST" if body else "GET", path, body, {"X-Key": os.environ["TOKEN"]})
        return connection.getresponse().read()
    finally:
        connection.close()


def commit(number):
    subprocess.run(["git", "commit", "--quiet", "--allow-empty", "--message", str(number)], check=True)
    note("commits", number)


def repeat(work, pause):
    for number in itertools.count():
        if (HOME / "enough").exists():
            return
        try:
            work(number)
        except (OSError, http.client.HTTPException) as error:
            note("failures", repr(error))
        time.sleep(pause)


WORK = [
    (lambda number: note("replies", fetch("echo.test", f"/{number}")), 0.1),
    (lambda number: note("replies", fetch("forbidden.test", f"/{number}")), 0.2),
    (lambda number: fetch("files.test", f"/up/{number}", bytes(2**21)), 1),
    (lambda number: fetch("files.test", f"/down/{number}"), 1),
    (lambda number: fetch("pinned.test", f"/{number}"), 0.5),
    (commit, 2),
]

if __name__ == "__main__":
    threads = [threading.Thread(target=repeat, args=each) for each in WORK]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    note("done", "")
