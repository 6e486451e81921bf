from pathlib import Path

from pydantic import BaseModel, Field

from host_agent.api.files import locked, private_folder
from host_agent.api.settings import Secret
from sandcastle import stored
from sandcastle.locations import config_folder

WELL_KNOWN_DOMAINS = {
    "ANTHROPIC_API_KEY": ["api.anthropic.com"],
    "CLAUDE_CODE_OAUTH_TOKEN": ["api.anthropic.com"],
    "OPENAI_API_KEY": ["api.openai.com"],
    "GH_TOKEN": ["github.com", "api.github.com"],
    "VERCEL_TOKEN": ["api.vercel.com"],
    "CLOUDFLARE_TOKEN": ["api.cloudflare.com"],
}


class Binding(BaseModel, extra="allow"):
    name: str
    repository: Path | None
    """None for every repository."""
    domains: list[str]
    value: str = Field(repr=False)


class _Store(stored.Stored):
    secrets: list[Binding] = []


def _load() -> _Store:
    try:
        return stored.load(_Store, config_folder() / "secrets.json")
    except FileNotFoundError:
        return _Store()


def save_binding(binding: Binding) -> None:
    with locked(private_folder(config_folder()) / "secrets.lock"):
        store = _load()
        others = [b for b in store.secrets if (b.name, b.repository) != (binding.name, binding.repository)]
        store.secrets = [*others, binding]
        stored.save(store, config_folder() / "secrets.json")


def secrets_for(repository: Path) -> list[Secret]:
    """A repository's own secret hides a global one of the same name."""
    bindings = _load().secrets
    by_name = {b.name: b for scope in (None, repository) for b in bindings if b.repository == scope}
    return [Secret(name=b.name, value=b.value, domains=b.domains) for b in by_name.values()]
