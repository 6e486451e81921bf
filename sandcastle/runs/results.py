from dataclasses import dataclass
from pathlib import Path

TIMED_OUT = 124
FILES_LOST = 125


@dataclass(frozen=True)
class RunResult:
    name: str
    """Of the sandbox that it had."""
    exit_code: int
    """The command's own. It is 124 if a time-out or the lease ended it, 130 if it was cancelled, and 125 if
    it succeeded but one of its output files could not come back, or its other work could not be saved."""
    files: list[Path]
    """What it wrote to `$SC_OUTPUT`, as it now lies on this machine."""
    left_out: list[str]
    """What it wrote there that did not come back, each with the reason."""
    log: Path
    """Its audit log, one JSON object a line."""
    stopped_for: str | None = None
    """`timeout`, `cancel`, `ttl`, `budget`, `idle`, `disk` or `memory`, if it did not end by itself."""
