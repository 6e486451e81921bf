"""Asks before a secret's real value goes into a sandbox, and remembers the answer for the repository."""

import contextlib
import hashlib
import hmac
import os
import secrets
from collections.abc import Iterator, Mapping
from pathlib import Path

from pydantic import BaseModel, Field

from host_agent.util.files import locked
from sandcastle.base import storage
from sandcastle.base.errors import SandcastleError
from sandcastle.base.paths import state_folder
from sandcastle.base.reporter import Reporter
from sandcastle.base.text import some
from sandcastle.secrets.search import Value

VARIABLE = "SC_EXPOSE_SECRETS"
_MAX_VALUES = 200
_MAX_SCANNED = 16 * 1024  # in more, some part is likely to match a 16-bit digest by chance

type Findings = Mapping[str, set[Value]]
"""By the place where they are, such as a file's path."""


def is_exposed(name: str) -> bool:
    """Whether the user has set the variable that lets this secret's real value into sandboxes."""
    return bool({name, "*"} & set(os.environ.get(VARIABLE, "").replace(",", " ").split()))


class ValueState(BaseModel, extra="allow"):
    """What is stored about one secret value."""

    accepted: list[str] = []
    """The places where a person has let it through."""
    searched: dict[str, list[str]] = {}
    """The commits and trees that need no second search, by the folder of their repository."""


class Fingerprint(BaseModel):
    length: int
    digest: str


class ExposureState(storage.Stored):
    salt: str = Field(default_factory=lambda: secrets.token_hex(16))
    values: dict[str, ValueState] = {}
    """By name and fingerprint. The last used comes last."""
    fingerprints: dict[str, Fingerprint] = {}
    """By name, of what each secret's command or variable last gave."""
    unsearched: list[str] = []
    """The secrets whose source fails, and that a person has agreed to go on without."""
    partly_searched: list[str] = []
    """The repositories whose older pushed history a person has agreed to leave unsearched."""

    def _digest(self, data: bytes) -> str:
        """16 bits only: one guess in 65,536 matches, so the digest cannot confirm a password."""
        return hmac.digest(self.salt.encode(), data, "sha256")[:2].hex()

    def fingerprint(self, value: Value) -> Fingerprint:
        return Fingerprint(length=len(value.text.encode()), digest=self._digest(value.text.encode()))

    def could_be_in(self, name: str, data: bytes) -> bool:
        """False only if `data` lacks the secret's last known value, unencoded."""
        known = self.fingerprints.get(name)
        if not known or len(data) > _MAX_SCANNED:
            return True
        starts = range(len(data) - known.length + 1)
        return any(self._digest(data[start : start + known.length]) == known.digest for start in starts)

    def about(self, value: Value) -> ValueState:
        fingerprint = self.fingerprint(value)
        key = f"{value.name}:{fingerprint.length}:{fingerprint.digest}"
        self.values[key] = self.values.pop(key, ValueState())
        return self.values[key]


def _path(repository: Path) -> Path:
    return state_folder("exposure") / f"{hashlib.sha256(bytes(repository)).hexdigest()[:24]}.json"


def load_state(repository: Path) -> ExposureState:
    try:
        return storage.load(ExposureState, _path(repository))
    except (FileNotFoundError, SandcastleError):  # without it, we only search and ask again
        return ExposureState()


@contextlib.contextmanager
def updating_state(repository: Path) -> Iterator[ExposureState]:
    with locked(_path(repository).with_suffix(".lock")):
        state = load_state(repository)
        yield state
        state.values = dict(list(state.values.items())[-_MAX_VALUES:])
        storage.save(state, _path(repository))


def listed(findings: Findings) -> str:
    """Formats them as `.env (API_KEY), notes.md (TOKEN)`."""
    names = {place: sorted({value.name for value in values}) for place, values in findings.items()}
    return some([f"{place[-150:]} ({', '.join(names[place])})" for place in names])


def require_consent(repository: Path, findings: Findings, remedy: str, reporter: Reporter) -> None:
    """Raises unless a person accepts each finding now, or has done so earlier."""
    state = load_state(repository)
    new = {
        place: unaccepted
        for place, values in findings.items()
        if (unaccepted := {value for value in values if place not in state.about(value).accepted})
    }
    if not new:
        reporter.note(f"The real value of a secret goes in, as you accepted: {listed(findings)}.")
        return
    problem = f"The real value of a secret is where no placeholder can replace it: {listed(new)}."
    if not reporter.confirm_in_person(
        f"{problem}\nThis repository's sandboxes could read it and pass it on. Send it, now and from now on?"
    ):
        names = ",".join(sorted({value.name for values in new.values() for value in values}))
        raise SandcastleError(
            f"{problem} Nothing was sent.\n{remedy}\n"
            f"To send it anyway, run this in a terminal and answer yes, or set {VARIABLE}={names}"
        )
    with updating_state(repository) as state:
        for place, values in new.items():
            for value in values:
                state.about(value).accepted.append(place)
