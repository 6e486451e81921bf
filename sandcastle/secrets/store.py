"""`secrets.json` in the user's config folder, and values that are fetched when needed and never stored."""

import contextlib
import os
import subprocess
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from pydantic import BaseModel, Field

from host_agent.api.settings import Secret
from host_agent.catalog.providers.openai import CHATGPT_TOKEN
from host_agent.util.files import locked, private_folder
from sandcastle.base import storage
from sandcastle.base.errors import SandcastleError
from sandcastle.base.paths import config_folder
from sandcastle.secrets.names import aliases_of, usable_value

_COMMAND_TIMEOUT = 120
# A password manager may ask for a fingerprint at each call, and one `sc start` needs the value twice.
_REUSE_SECONDS = 15

_recent: dict[str, tuple[float, str]] = {}


def from_variable(variable: str) -> str:
    if not (value := os.environ.get(variable)):
        raise SandcastleError(f"${variable} is not set in this shell")
    return value


def from_command(command: str) -> str:
    if command not in _recent or time.monotonic() - _recent[command][0] > _REUSE_SECONDS:
        output = _run(command)
        _recent[command] = time.monotonic(), output
    return _recent[command][1]


def _run(command: str) -> str:
    try:
        # Not in the repository, where a relative path could name a file that an agent wrote.
        done = subprocess.run(
            command,
            shell=True,
            cwd=Path.home(),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_COMMAND_TIMEOUT,
            encoding="utf-8",
            errors="replace",
        )
    except subprocess.TimeoutExpired:
        raise SandcastleError(f"`{command}` did not finish within {_COMMAND_TIMEOUT} s") from None
    if done.returncode:
        cause = done.stderr.strip()[-300:].rstrip(".") or f"exit code {done.returncode}"
        raise SandcastleError(f"`{command}` failed: {cause}")
    return done.stdout


class Binding(BaseModel, extra="allow"):
    """A secret and the domains that it may go to. It has one of `value`, `command` and `variable`."""

    name: str
    repository: Path | None
    """Its git folder, or None for every repository."""
    domains: list[str]
    in_url: bool = False
    value: str | None = Field(default=None, repr=False)
    command: str | None = None
    variable: str | None = None

    def fetch(self) -> Secret:
        try:
            if self.command:
                value = from_command(self.command)
            else:
                value = from_variable(self.variable) if self.variable else self.value or ""
        except SandcastleError as error:
            raise SandcastleError(f"The secret {self.name} has no value: {error}.") from None
        return Secret(
            name=self.name,
            value=usable_value(self.name, value),
            domains=self.domains,
            in_url=self.in_url,
            aliases=aliases_of(self.name),
        )


class Variable(BaseModel, extra="allow"):
    """An entry of a `.env` file that is not a secret. It is kept here to stay out of git."""

    name: str
    repository: Path | None
    value: str = Field(repr=False)


class _Store(storage.Stored):
    secrets: list[Binding] = []
    variables: list[Variable] = []

    def drop(self, name: str, repository: Path | None) -> bool:
        before = len(self.secrets) + len(self.variables)
        self.secrets = [s for s in self.secrets if (s.name, s.repository) != (name, repository)]
        self.variables = [v for v in self.variables if (v.name, v.repository) != (name, repository)]
        return len(self.secrets) + len(self.variables) < before


def _load() -> _Store:
    try:
        return storage.load(_Store, config_folder() / "secrets.json")
    except FileNotFoundError:
        return _Store()


@contextlib.contextmanager
def _changing() -> Iterator[_Store]:
    with locked(private_folder(config_folder()) / "secrets.lock"):
        store = _load()
        yield store
        storage.save(store, config_folder() / "secrets.json")


def save(*entries: Binding | Variable) -> None:
    with _changing() as store:
        for entry in entries:
            store.drop(entry.name, entry.repository)
            if isinstance(entry, Binding):
                store.secrets.append(entry)
            else:
                store.variables.append(entry)


def remove(name: str, repository: Path | None) -> bool:
    with _changing() as store:
        return store.drop(name, repository)


def change_repository(old: Path, new: Path) -> None:
    if not (config_folder() / "secrets.json").exists():
        return
    with _changing() as store:
        entries: list[Binding | Variable] = [*store.secrets, *store.variables]
        for entry in entries:
            if entry.repository == old:
                store.drop(entry.name, new)
                entry.repository = new


def _in_force[T: (Binding, Variable)](entries: list[T], repository: Path | None) -> dict[str, T]:
    """A repository's own entry hides a global one of the same name."""
    return {e.name: e for scope in (None, repository) for e in entries if e.repository == scope}


def bindings_for(repository: Path | None) -> dict[str, Binding]:
    """The secrets in force, by name. No secret's command is run."""
    return _in_force(_load().secrets, repository)


def variables_for(repository: Path | None) -> dict[str, Variable]:
    return _in_force(_load().variables, repository)


def secrets_for(repository: Path, wanted: Callable[[str], bool]) -> list[Secret]:
    """The command of a secret whose name is not wanted is not run."""
    secrets = []
    for binding in bindings_for(repository).values():
        try:
            if wanted(binding.name):
                secrets.append(binding.fetch())
        except SandcastleError as error:
            if binding.name != CHATGPT_TOKEN:  # that one is fetched again, or missed, when Codex is used
                removal = f"sc secret rm {'' if binding.repository else '--global '}{binding.name}"
                raise SandcastleError(f"{error}\nTo go on without it, run: {removal}") from None
    return secrets
