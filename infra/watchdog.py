"""Run by a timer on an EC2 host, as root. It needs nothing that provisioning installs.

Each sandbox that is starting or running has a `deadline` file, which its host agent keeps current and
which the sandbox cannot see. One whose deadline has passed is stopped. With none left, the host powers off.
"""

import contextlib
import fcntl
import hashlib
import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

GRACE_SECONDS = 60
"""For a host agent to stop its sandbox by itself, and for the next sandbox to arrive."""
FIRST_LOGIN_SECONDS = 600
SHARED_MEMORY = Path("/dev/shm")
STATE_FOLDER = Path("/run/sandcastle-watchdog")


def time_in(file: Path) -> float:
    try:
        return int(file.read_text())
    except ValueError:
        return 0


def kill_tracked(file: Path) -> None:
    with contextlib.suppress(OSError, ValueError):
        pid, started, _ = file.read_text().split()
        if Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()[19] == started.encode():
            os.kill(int(pid), signal.SIGKILL)


def stop_sandbox(folder: Path) -> None:
    print(f"Sandbox {folder.name} is past its deadline.", flush=True)
    for name in ("supervisor.pid", "agent.pid"):
        kill_tracked(folder / name)
    # Each stdio MCP server has a container and secrets of its own.
    servers = [f"{folder.name}/{each.name}" for each in folder.glob("tool-servers/*")]
    ids = [folder.name, *(hashlib.sha256(each.encode()).hexdigest()[:12] for each in servers)]
    shutil.rmtree(folder / "tool-servers", ignore_errors=True)
    for name in ("secrets.json", "aws.json", "settings.json", "lease-run.json", "deadline"):
        (folder / name).unlink(missing_ok=True)
    with contextlib.suppress(OSError, subprocess.TimeoutExpired):
        subprocess.run(["docker", "stop", "-t", "10", *(f"sandcastle-{each}" for each in ids)], timeout=30)


def check_deadlines() -> None:
    last_needed = STATE_FOLDER / "last-needed"
    needed = False
    for file in SHARED_MEMORY.glob("sandcastle-*/*/deadline"):
        with contextlib.suppress(FileNotFoundError):  # it stopped just now
            if time.time() > time_in(file) + GRACE_SECONDS:
                stop_sandbox(file.parent)
            else:
                needed = True
    if needed or not last_needed.exists():
        last_needed.write_text(str(int(time.time())))
    timeout = GRACE_SECONDS if any(SHARED_MEMORY.glob("sandcastle-*")) else FIRST_LOGIN_SECONDS
    if not needed and time.time() - time_in(last_needed) > timeout:
        (STATE_FOLDER / "powering-off").touch()
        subprocess.run(["systemctl", "poweroff"], check=True)


def main() -> None:
    STATE_FOLDER.mkdir(exist_ok=True)
    with (STATE_FOLDER / "lock").open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # hold-host.sh runs entirely before or after this check
        check_deadlines()


if __name__ == "__main__":
    main()
