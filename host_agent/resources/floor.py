"""Decides whether a sandbox is the one that is using up a resource. It does no I/O of its own.

What a sandbox uses is slow to measure, so that is done only when the host runs low: once for a baseline, and
again at the floor. The sandbox is to blame if its growth in between explains its share of the host's loss.
"""

from collections.abc import Callable
from dataclasses import dataclass

from host_agent.errors import HostError

_BASELINE_FLOORS = 3
_REFRESH_FLOORS = 1.5


@dataclass(frozen=True)
class Resource:
    limit: str
    """What `stopped_for` calls it."""
    label: str
    floor: int
    floor_share: float
    """Of the host's total. It takes the floor's place where it is smaller."""
    noise: int
    """Growth that is never blamed."""
    rate: int
    """The most that a sandbox is expected to take in a second."""


DISK = Resource("disk", "disk space", floor=2 * 2**30, floor_share=1 / 4, noise=2**20, rate=4 * 2**30)
INODES = Resource("disk", "inodes (files)", floor=100_000, floor_share=1 / 4, noise=50, rate=200_000)
MEMORY = Resource("memory", "memory", floor=2**30, floor_share=1 / 16, noise=16 * 2**20, rate=4 * 2**30)


@dataclass(frozen=True)
class _Baseline:
    free: int
    used: int | None
    """None if it could not be measured."""


class Floor:
    def __init__(self, resource: Resource, total: int, measure: Callable[[], int]) -> None:
        """`measure` gives what the sandbox uses, or raises HostError."""
        self.resource = resource
        self._measure = measure
        self._usual = min(resource.floor, int(total * resource.floor_share))
        self._low = resource.floor * _BASELINE_FLOORS
        self._level = self._usual
        self._baseline: _Baseline | None = None

    def is_breached(self, free: int, count_sandboxes: Callable[[], int]) -> bool:
        """Raises HostError at the floor if the sandbox cannot be measured."""
        baseline, noise = self._baseline, self.resource.noise
        if baseline and free > 2 * baseline.free + noise:  # the host has recovered
            baseline = self._baseline = None
            self._level = self._usual
        if not baseline:
            if free < self._low:
                self._start_from(free, self._try_to_measure())
        elif free < self._level and baseline.free - free > noise:
            used = self._measure()
            share = (baseline.free - free) / (2 * count_sandboxes())
            if baseline.used is not None and used - baseline.used > max(share, noise):
                return True
            self._start_from(free, used)
        elif self._level <= free < self._level * _REFRESH_FLOORS <= baseline.free:
            # So that growth long ago is not blamed for what something else is doing now.
            self._baseline = _Baseline(free, self._try_to_measure())
        return False

    def _start_from(self, free: int, used: int | None) -> None:
        """On a host that is low from other causes, the sandbox may still have half of what is left."""
        self._baseline = _Baseline(free, used)
        self._level = min(self._usual, free // 2)

    def _try_to_measure(self) -> int | None:
        try:
            return self._measure()
        except HostError:
            return None

    def seconds_to_next_check(self, free: int) -> float:
        # A late baseline does no harm, so long as it comes before the floor.
        threshold = self._level if self._baseline else self._level * _REFRESH_FLOORS
        return (free - threshold) / self.resource.rate
