"""Looks for the real values of secrets in what the agent can read."""

from host_agent.api.launch import HOME, WORKSPACE
from host_agent.api.settings import Secret
from sandcastle.errors import SandcastleError
from sandcastle.secrets.store import bindings_for
from sandcastle.verify.trial import Finding, Trial, listing, parsed

_FOLDERS = ["/run/sandcastle", HOME, WORKSPACE, "/tmp"]
_EACH_BYTES = 256 * 1024
_TOTAL_BYTES = 32 * 1024 * 1024


def real_secrets(trial: Trial) -> dict[str, Secret | None]:
    """None for one whose command or variable gives no value just now."""
    found: dict[str, Secret | None] = {}
    for name, binding in bindings_for(trial.record.repository).items():
        try:
            found[name] = binding.fetch()
        except SandcastleError:
            found[name] = None
    return found


def search(trial: Trial, canary: Secret, secrets: dict[str, Secret | None]) -> Finding:
    real = [secret for secret in secrets.values() if secret]
    values = {secret.name: secret.value.encode().decode("latin-1") for secret in (canary, *real)}
    lines = trial.run("send_files", _FOLDERS, _EACH_BYTES, _TOTAL_BYTES).splitlines()
    files = dict(parsed(tuple[str, str], line) for line in lines)
    found = [
        f"{name} in {path}" for path, text in files.items() for name, value in values.items() if value in text
    ]
    for secret in real:  # a file's name could hold one too
        found = [each.replace(secret.value, f"${secret.name}") for each in found]
    failure = listing("it can read", found)
    if not any(f"{canary.name}=" in text for text in files.values()):
        failure = failure or "the search did not cover the environment"
    extent = f"{len(files)} read"
    if unknown := [name for name, secret in secrets.items() if not secret]:
        extent += f"; not searched for, as this shell has no value: {', '.join(unknown)}"
    return Finding("secrets", f"no secret's value is in its processes or small files ({extent})", failure)
