"""The dictionaries that `Sandbox` takes and returns. `--json` prints the latter. Keys may be added."""

from typing import Literal, NotRequired, TypedDict


class StartOptions(TypedDict, total=False):
    """The options of a new sandbox: keyword arguments in Python, and flags of `sc start` and `sc run`."""

    on: str | None
    runtime: str | None
    template: str | None
    ttl: str | None
    budget: float | str | None
    dedicated: bool
    from_ref: str | None
    branch: str | None
    dirty: bool


class Status(TypedDict):
    """Money is estimated, in dollars. A limit of None is no limit."""

    name: str
    repo: str
    state: Literal["creating", "running", "stopped", "removing", "unreachable"]
    agent: str | None
    branch: str
    host: str
    runtime: str | None
    path: str
    created: str
    template: str | None
    seconds_left: int | None
    idle_limit_seconds: float | None
    stopped_for: str | None
    warning: str | None
    budget: float | None
    cost: float
    host_cost: float
    model_cost: float
    cost_is_current: bool
    unpriced_calls: int
    disk_cost_monthly: float


class Port(TypedDict):
    port: int
    url: str


class LogEntry(TypedDict):
    """Each `kind` has further keys of its own."""

    id: int
    time: str
    kind: str
    domain: str
    verdict: Literal["allow", "deny", "ask"]
    reason: str
    method: NotRequired[str]
    path: NotRequired[str]
    port: NotRequired[int]
