"""Puts the git gate in place, and tells git inside the sandbox how to reach its remotes."""

import shlex

from host_agent.api.files import write_atomically
from host_agent.api.git import GITHUB, GitAccess
from host_agent.gateway.gates.git.gate import GitGate
from host_agent.gateway.vault import Vault
from host_agent.running_sandbox import RunningSandbox

_USER_NAMES = {"bitbucket.org": "x-token-auth"}


def attach(sandbox: RunningSandbox) -> None:
    checkpoint, layout = sandbox.checkpoint, sandbox.layout
    checkpoint.gates.add("git", GitGate(layout.root, checkpoint.new_upstream, checkpoint.audit))

    async def publish() -> None:
        config = git_config(checkpoint.settings.git, checkpoint.vault)
        write_atomically(layout.public / "gitconfig", config, 0o644)

    sandbox.on_configure.append(publish)


def git_config(access: GitAccess, vault: Vault) -> str:
    """Git reads it at each command, so a token that is set later works in a shell that is already open."""
    places = {(each.domain, each.port) for each in (access.own, *access.readable) if each} | {(GITHUB, None)}
    lines = []
    for domain, port in sorted(places, key=str):
        site = f"https://{domain}{f':{port}' if port else ''}"
        # The sandbox has no SSH key, and the gateway could not read a push made with one.
        spellings = (f"git@{domain}:", f"ssh://git@{domain}/", f"git://{domain}/")
        lines += [f'[url "{site}/"]', *(f"insteadOf = {spelling}" for spelling in spellings)]
        bound = vault.bound_to(domain)
        if placeholder := bound.get("GH_TOKEN") or next(iter(bound.values()), None):
            answer = f"username={_USER_NAMES.get(domain, 'x-access-token')} password={placeholder}"
            helper = f"!f() {{ printf '%s\\\\n' {shlex.join(answer.split())}; }}; f"
            lines += [f'[credential "{site}"]', f'helper = "{helper}"']
    return "\n".join(lines) + "\n"
