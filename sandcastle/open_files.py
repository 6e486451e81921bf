import contextlib
import resource

_WANTED = 10240  # the most that every version of macOS grants


def allow_many_open_files() -> None:
    """For a process that carries connections. macOS starts it with 256, and each takes up to three."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with contextlib.suppress(ValueError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, _WANTED)), hard))
