"""Hard limits for a runtime that has none of its own, where systemd will make a cgroup for it."""

import contextlib
import os
import shutil
from pathlib import Path

from host_agent.store import usage


def command_prefixes(name: str, memory_mb: int, cpus: float | None) -> list[list[str]]:
    """The `systemd-run` commands to try, in order. Empty if this user has no systemd with cgroup v2."""
    program = shutil.which("systemd-run")
    manager = Path(environment().get("XDG_RUNTIME_DIR", "/run"), "systemd/private")
    if not (program and manager.exists() and Path("/sys/fs/cgroup/cgroup.controllers").exists()):
        return []
    properties = [f"MemoryMax={memory_mb}M", "MemorySwapMax=0"]
    if cpus:
        properties.append(f"CPUQuota={max(1, round(cpus * 100))}%")
    options = ["--scope", "--quiet", "--collect", *(f"--property={each}" for each in properties)]
    prefix = [program, *(["--user"] if os.getuid() else []), f"--description=sandcastle {name}", *options]
    # Without OOMPolicy, systemd ends the whole sandbox when the kernel ends one process.
    # Versions too old to do that refuse the setting.
    return [[*prefix, "--property=OOMPolicy=continue"], prefix]


def environment() -> dict[str, str]:
    """What `systemd-run` needs to find the user's manager."""
    return {"XDG_RUNTIME_DIR": f"/run/user/{os.getuid()}"} if os.getuid() else {}


def cgroup_of(pid: int) -> Path | None:
    """None unless the process is in a scope that `systemd-run` made for it."""
    folder = usage.cgroup_of(pid)
    if folder and folder.match("run-*.scope") and folder != usage.cgroup_of(os.getpid()):
        return folder
    return None


def is_enforced(pid: int, setting: str) -> bool:
    """`setting` is `memory.max` or `cpu.max`. systemd ignores one whose controller is not delegated."""
    with contextlib.suppress(OSError):
        if folder := cgroup_of(pid):
            return not (folder / setting).read_text().startswith("max")
    return False
