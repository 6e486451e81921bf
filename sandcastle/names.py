"""Names of sandboxes. One must also work in a branch, a host name and a URL."""

import random
import re
from collections.abc import Collection

from sandcastle.errors import SandcastleError

_MAX_LENGTH = 40
_VALID = re.compile(rf"[a-z0-9](?:[a-z0-9-]{{0,{_MAX_LENGTH - 2}}}[a-z0-9])?")
_MOODS = ("bold", "calm", "cool", "deep", "fair", "glad", "keen", "mild", "neat", "soft", "warm", "wild")
_SHORES = ("bay", "cape", "cove", "crab", "dune", "gull", "isle", "kelp", "pier", "reef", "seal", "tide")


def check_name(name: str) -> None:
    if not _VALID.fullmatch(name):
        close = re.sub(r"[^a-z0-9]+", "-", name.lower())[:_MAX_LENGTH].strip("-") or "fix-login"
        raise SandcastleError(
            f"{name!r} cannot be a sandbox's name. "
            f"Use up to {_MAX_LENGTH} lower-case letters, digits and inner hyphens, as in `{close}`."
        )


def invent_name(taken: Collection[str]) -> str:
    free = [name for mood in _MOODS for shore in _SHORES if (name := f"{mood}-{shore}") not in taken]
    return random.choice(free) if free else f"{random.choice(_SHORES)}-{random.randrange(10**6)}"
