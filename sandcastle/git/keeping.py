"""The refs under `refs/sandcastle/` that hold a sandbox's work. Nothing kept there is ever overwritten."""

import hashlib
import itertools
import os
import re
from pathlib import Path

from sandcastle.git.repository import git, is_ancestor, refs_in
from sandcastle.records import Record

_NOT_IN_A_REF = re.compile(r"[^\w.+=,-]|^\.|\.(?=\.|$|lock$)", re.ASCII)


def prefix_of(record: Record) -> str:
    """With some of the id, since a later sandbox may have the same name."""
    return f"refs/sandcastle/{record.name}-{record.id[:6]}"


class Keeper:
    def __init__(self, record: Record, repository: Path) -> None:
        self._repository = repository
        self._prefix = prefix_of(record)
        self._kept = refs_in(repository, self._prefix)
        self._folded = {ref.lower() for ref in self._kept}

    def keep(self, name: str, target: str) -> str:
        """Returns the ref: `name` under the prefix, or the nearest that is free."""
        parts = [_NOT_IN_A_REF.sub("_", part[:100]) for part in name.split("/")[:8] if part]
        flat = f"{'-'.join(parts)[:100]}-{hashlib.sha256(os.fsencode(name)).hexdigest()[:6]}"
        others = (f"{flat}-{number}" for number in itertools.count(2))
        for ref in (f"{self._prefix}/{each}" for each in itertools.chain(["/".join(parts), flat], others)):
            before = self._kept.get(ref)
            if before == target:
                break
            if is_ancestor(self._repository, before, target) if before else self._is_free(ref):
                git(self._repository, "update-ref", ref, target, before or "")
                self._kept[ref] = target
                self._folded.add(ref.lower())
                break
        return ref

    def _is_free(self, ref: str) -> bool:
        """Refs are files: one cannot be another's folder, and on macOS their case does not count."""
        wanted = f"{ref.lower()}/"
        return not any(wanted.startswith(f"{each}/") or each.startswith(wanted) for each in self._folded)
