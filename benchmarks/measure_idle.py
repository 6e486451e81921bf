import os
import re
import time
from pathlib import Path

from benchmarks import origin, table

_SECONDS = 30


def _processes(laptop):
    """The supervisor, the host agent, bubblewrap and the guest."""
    [record] = laptop.records()
    guest = int(
        (laptop.home / f".local/state/sandcastle/hosted/{record['id']}/guest.pid").read_text().split()[0]
    )
    bubblewrap = re.search(r"PPid:\s*(\d+)", Path(f"/proc/{guest}/status").read_text())[1]
    return [
        Path(f"/proc/{pid}")
        for pid in (laptop.host_pid("supervisor"), laptop.host_pid("agent"), bubblewrap, guest)
    ]


def _cpu_seconds(processes):
    ticks = (
        field for each in processes for field in (each / "stat").read_text().rpartition(")")[2].split()[11:15]
    )
    return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")


def measure_idle_sandbox(sandboxed):
    sandboxed.inside(f"curl -fsS -o /dev/null https://{origin.WITH_SECRET}/small")
    processes = _processes(sandboxed)
    before = _cpu_seconds(processes)
    time.sleep(_SECONDS)
    share = (_cpu_seconds(processes) - before) / _SECONDS
    kilobytes = sum(
        int(re.search(r"Pss:\s*(\d+)", (each / "smaps_rollup").read_text())[1]) for each in processes
    )
    table.state("Idle sandbox, memory", "MB", kilobytes * 1024 / 1e6, 130)
    table.state("Idle sandbox, CPU", "% of a core", share * 100, 0.5)
