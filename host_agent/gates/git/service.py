"""Makes the git gate, and tells git inside the sandbox how to reach its remotes."""

import shlex

from host_agent.api.git import GITHUB, GitAccess
from host_agent.gates.git.gate import GitGate
from host_agent.gateway.running_sandbox import RunningSandbox
from host_agent.gateway.vault import Vault
from host_agent.util.files import write_atomically

_USER_NAMES = {"bitbucket.org": "x-token-auth"}


def create_gate(sandbox: RunningSandbox) -> GitGate:
    enforcer, layout = sandbox.enforcer, sandbox.layout

    async def publish() -> None:
        config = git_config(enforcer.settings.git, enforcer.vault)
        write_atomically(layout.public / "gitconfig", config, 0o644)

    sandbox.on_configure.append(publish)
    return GitGate(layout.root, enforcer.new_upstream, enforcer.audit)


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
