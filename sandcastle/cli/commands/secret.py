import sys
from pathlib import Path
from typing import Annotated

import typer

from sandcastle.cli import options
from sandcastle.errors import SandcastleError

app = options.new_app(help="Secrets that a sandbox can use but not read.", no_args_is_help=True)


@app.callback()
def _group() -> None:
    pass


@app.command("set")
def set_secret(
    name: str, domain: Annotated[list[str] | None, typer.Option(help="Where it may go.")] = None
) -> None:
    """Bind a secret, read from a prompt or stdin, to its domains."""
    from sandcastle.git.repository import Repository
    from sandcastle.secrets import store

    domains = domain or store.WELL_KNOWN_DOMAINS.get(name)
    if not domains:
        raise SandcastleError(f"Say where {name} may go: sc secret set {name} --domain api.example.com")
    repository = Repository.required_at(Path.cwd())
    value = typer.prompt(name, hide_input=True) if sys.stdin.isatty() else sys.stdin.read().strip()
    store.save_binding(
        store.Binding(name=name, repository=repository.git_folder, domains=domains, value=value)
    )
