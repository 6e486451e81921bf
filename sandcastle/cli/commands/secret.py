import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from sandcastle.base.errors import SandcastleError
from sandcastle.base.text import say, show_json, show_table
from sandcastle.cli import options
from sandcastle.cli.policy_options import chosen_repository

if TYPE_CHECKING:
    from sandcastle.state.repository import Repository

app = options.new_app(help="Secrets that a sandbox can use but not read.", no_args_is_help=True)

_Global = Annotated[bool, typer.Option("--global", help="For all repositories.")]


def _scope(everywhere: bool, sandbox: str | None) -> "Repository | None":
    try:
        return None if everywhere else chosen_repository(sandbox)
    except SandcastleError as error:
        raise SandcastleError(f"{error} --global means all repositories.") from None


@app.command("set", context_settings={"allow_extra_args": True})
def set_secret(
    context: typer.Context,
    name: Annotated[str, typer.Argument(metavar="NAME")],
    domain: Annotated[
        list[str] | None,
        typer.Option(
            "--domain", metavar="DOMAIN", help="Where it may go; repeat for more. Well-known names need none."
        ),
    ] = None,
    everywhere: _Global = False,
    in_url: Annotated[bool, typer.Option("--in-url", help="Swap it in the path and query too.")] = False,
    from_command: Annotated[
        str | None, typer.Option(metavar="COMMAND", help="Run this for the value, and never store it.")
    ] = None,
    from_env: Annotated[
        str | None, typer.Option(metavar="VARIABLE", help="Read this for the value, and never store it.")
    ] = None,
    sandbox: options.SandboxOption = None,
    yes: options.Yes = False,
) -> None:
    """Bind a secret, read from a prompt or stdin, to its domains. Set it again to rotate it.

    \b
    Examples:
      sc secret set ANTHROPIC_API_KEY
      sc secret set STRIPE_KEY --domain api.stripe.com
      sc secret set GH_TOKEN --from-command 'gh auth token'
    """
    from sandcastle.api import secrets
    from sandcastle.secrets import names

    if context.args:
        raise SandcastleError("Give the name alone. The value is read from a prompt or stdin.")
    if from_command is not None and from_env is not None:
        raise SandcastleError("Give --from-command or --from-env, not both.")
    if from_env is not None and not names.is_name(from_env):
        raise SandcastleError("--from-env takes the variable's name, with no $ before it.")
    repository = _scope(everywhere, sandbox)
    console = options.console(yes)
    domains = secrets.confirm_domains(name, repository, domain or (), console)  # before the value is typed
    if from_command is not None or from_env is not None:
        value = None
    elif sys.stdin.isatty():
        value = typer.prompt(name, hide_input=True, err=True)
    else:
        value = sys.stdin.buffer.read(8 * names.MAX_LENGTH).decode(errors="replace")
    secrets.set_secret(
        name,
        repository,
        console,
        value=value,
        command=from_command,
        variable=from_env,
        domains=domains,
        in_url=in_url,
    )


@app.command("import")
def import_file(
    file: Annotated[Path, typer.Argument(metavar="[FILE]")] = Path(".env"),
    everywhere: _Global = False,
    sandbox: options.SandboxOption = None,
    yes: options.Yes = False,
) -> None:
    """Take secrets from a .env file, and offer to pass its other entries as plain variables.

    \b
    Examples:
      sc secret import .env
    """
    from sandcastle.api.secrets import import_env

    import_env(file, _scope(everywhere, sandbox), options.console(yes))


@app.command("ls")
def list_secrets(
    everywhere: _Global = False, sandbox: options.SandboxOption = None, as_json: options.Json = False
) -> None:
    """List this repository's secrets and the global ones, without their values.

    \b
    Examples:
      sc secret ls
    """
    from sandcastle.api.repositories import repository_at
    from sandcastle.secrets import store

    outside = not options.chosen_name(sandbox) and not repository_at(Path.cwd())
    repository = _scope(everywhere or outside, sandbox)
    scope = repository.git_folder if repository else None
    rows: list[dict[str, Any]] = []
    for entry in (store.variables_for(scope) | store.bindings_for(scope)).values():
        row = {"name": entry.name, "scope": "repository" if entry.repository else "global"}
        if isinstance(entry, store.Binding):
            source = "command" if entry.command else "env" if entry.variable else "stored"
            rows.append({**row, "source": source, "domains": entry.domains, "in_url": entry.in_url})
        else:
            rows.append({**row, "source": "plain", "domains": [], "in_url": False})
    rows.sort(key=lambda row: row["name"])
    if as_json:
        show_json(rows)
    elif rows:
        table = [(row["name"], row["scope"], row["source"], _goes_to(row)) for row in rows]
        show_table([("NAME", "SCOPE", "SOURCE", "GOES TO"), *table])
    else:
        say("There are no secrets. `sc secret set NAME` adds one.")


def _goes_to(row: dict[str, Any]) -> str:
    return ", ".join(row["domains"]) + " (in URLs too)" * bool(row["in_url"]) or "(agents can read it)"


@app.command("rm")
def remove(
    name: Annotated[str, typer.Argument(metavar="NAME")],
    everywhere: _Global = False,
    sandbox: options.SandboxOption = None,
    yes: options.Yes = False,
) -> None:
    """Remove a secret. Running sandboxes lose it at once.

    \b
    Examples:
      sc secret rm STRIPE_KEY
    """
    from sandcastle.api.secrets import remove_secret

    remove_secret(name, _scope(everywhere, sandbox), options.console(yes))
