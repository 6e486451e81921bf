"""`secrets.json` in the user's config folder."""

import contextlib
from collections.abc import Callable, Iterator
from pathlib import Path

from pydantic import BaseModel, Field

from host_agent.api.agent_settings import CHATGPT_TOKEN
from host_agent.api.files import locked, private_folder
from host_agent.api.settings import Secret
from sandcastle import stored
from sandcastle.errors import SandcastleError
from sandcastle.locations import config_folder
from sandcastle.secrets import sources
from sandcastle.secrets.values import usable_value
from sandcastle.secrets.well_known import aliases_of


class Binding(BaseModel, extra="allow", defer_build=True):
    """Has one of `value`, `command` and `variable`."""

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
                value = sources.from_command(self.command)
            else:
                value = sources.from_variable(self.variable) if self.variable else self.value or ""
        except SandcastleError as error:
            raise SandcastleError(f"The secret {self.name} has no value: {error}.") from None
        return Secret(
            name=self.name,
            value=usable_value(self.name, value),
            domains=self.domains,
            in_url=self.in_url,
            aliases=aliases_of(self.name),
        )


class Variable(BaseModel, extra="allow", defer_build=True):
    """An entry of a `.env` file that is no secret. Kept here, since that file is not meant for git."""

    name: str
    repository: Path | None
    value: str = Field(repr=False)


class _Store(stored.Stored):
    secrets: list[Binding] = []
    variables: list[Variable] = []

    def drop(self, name: str, repository: Path | None) -> bool:
        before = len(self.secrets) + len(self.variables)
        self.secrets = [s for s in self.secrets if (s.name, s.repository) != (name, repository)]
        self.variables = [v for v in self.variables if (v.name, v.repository) != (name, repository)]
        return len(self.secrets) + len(self.variables) < before


def _load() -> _Store:
    try:
        return stored.load(_Store, config_folder() / "secrets.json")
    except FileNotFoundError:
        return _Store()


@contextlib.contextmanager
def _changing() -> Iterator[_Store]:
    with locked(private_folder(config_folder()) / "secrets.lock"):
        store = _load()
        yield store
        stored.save(store, config_folder() / "secrets.json")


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
    """By name. Runs no command."""
    return _in_force(_load().secrets, repository)


def variables_for(repository: Path | None) -> dict[str, Variable]:
    return _in_force(_load().variables, repository)


def secrets_for(repository: Path, wanted: Callable[[str], bool]) -> list[Secret]:
    """The command of a secret whose name is not wanted is not run."""
    secrets = []
    for binding in bindings_for(repository).values():
        try:
            secrets += [binding.fetch()] if wanted(binding.name) else []
        except SandcastleError as error:
            if binding.name != CHATGPT_TOKEN:  # that one is fetched again, or missed, when Codex is used
                removal = f"sc secret rm {'' if binding.repository else '--global '}{binding.name}"
                raise SandcastleError(f"{error}\nTo go on without it, run: {removal}") from None
    return secrets
