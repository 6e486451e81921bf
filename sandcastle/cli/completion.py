"""What the Tab key offers."""

import contextlib
from pathlib import Path

from sandcastle.errors import SandcastleError


def sandbox_names(incomplete: str) -> list[str]:
    """The repository's own, or outside of one, all. It asks no host."""
    from sandcastle import lookup, records
    from sandcastle.git.repository import Repository

    with contextlib.suppress(SandcastleError, OSError):
        repository = Repository.at(Path.cwd())
        found = lookup.sandboxes_of(repository) if repository else records.load_all()
        return sorted({record.name for record in found if record.name.startswith(incomplete)})
    return []
