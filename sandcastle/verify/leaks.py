"""Looks for the real values of secrets in what the agent can read."""

from host_agent.api.launch import HOME, WORKSPACE
from host_agent.api.settings import Secret
from sandcastle.secrets.store import secrets_for
from sandcastle.verify.trial import Finding, Trial, listing, parsed

_FOLDERS = ["/run/sandcastle", HOME, WORKSPACE, "/tmp"]
_EACH_BYTES = 256 * 1024
_TOTAL_BYTES = 32 * 1024 * 1024


def search(trial: Trial, canary: Secret) -> Finding:
    real = secrets_for(trial.record.repository)
    values = {secret.name: secret.value.encode().decode("latin-1") for secret in (canary, *real)}
    lines = trial.run("send_files", _FOLDERS, _EACH_BYTES, _TOTAL_BYTES).splitlines()
    files = dict(parsed(tuple[str, str], line) for line in lines)
    found = [
        f"{name} in {path}" for path, text in files.items() for name, value in values.items() if value in text
    ]
    failure = listing("it can read", found)
    if not any(f"{canary.name}=" in text for text in files.values()):
        failure = failure or "the search did not cover the environment"
    for secret in real:  # a file's name could hold one too
        failure = failure and failure.replace(secret.value, f"${secret.name}")
    return Finding(
        "secrets", f"no secret's value is in its processes or small files ({len(files)} read)", failure
    )
