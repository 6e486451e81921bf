"""A sandbox's SSH entry: a folder with its config, a key that opens nothing else, and its pinned host key."""

import shlex
import shutil
import subprocess
from pathlib import Path

from host_agent.util.files import locked, private_folder, write_atomically
from sandcastle.base.errors import SandcastleError
from sandcastle.base.paths import state_folder
from sandcastle.base.processes import python_module
from sandcastle.editors import ssh_config
from sandcastle.ports.hostnames import repo_label
from sandcastle.state.records import Record

_ENTRY = """# Written by `sc code --ssh`, which replaces any edit. Format 1.
Host {alias}
  HostName {alias}
  HostKeyAlias {alias}
  User agent
  ProxyCommand {proxy}
  UserKnownHostsFile {known_hosts}
  StrictHostKeyChecking yes
  UpdateHostKeys no
  IdentityFile {key}
  IdentitiesOnly yes
  PreferredAuthentications publickey
  IdentityAgent none
  ForwardAgent no
  ForwardX11 no
  Tunnel no
"""


def alias_of(record: Record) -> str:
    return f"{record.name}.{repo_label(record)}.sc.internal"


def folder_of(record: Record) -> Path:
    return ssh_config.entries_folder() / record.id


def _proxy_command(record: Record) -> list[str]:
    """Editors start ssh with an environment of their own, so the command sets the variables it needs."""
    command, environment = python_module("sandcastle.editors.ssh_proxy")
    kept = ("PYTHONPATH", "XDG_CONFIG_HOME", "XDG_CACHE_HOME")
    variables = {name: environment[name] for name in kept if name in environment}
    variables["XDG_STATE_HOME"] = str(state_folder().parent)
    return ["env", *(f"{name}={value}" for name, value in variables.items()), *command, record.id]


def _make_key(path: Path) -> None:
    if not shutil.which("ssh-keygen"):
        raise SandcastleError("This needs the OpenSSH client, and `ssh-keygen` is not installed.")
    if not path.with_suffix(".pub").exists():
        path.unlink(missing_ok=True)
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "", "-f", path], check=True)


def add(record: Record) -> str:
    """Returns the name to give ssh."""
    alias = alias_of(record)
    with locked(ssh_config.entries_folder() / "lock"):
        folder = private_folder(folder_of(record))
        _make_key(folder / "key")
        _make_key(folder / "host_key")
        write_atomically(folder / "known_hosts", f"{alias} {(folder / 'host_key.pub').read_text()}")
        values = {name: ssh_config.quoted(folder / name) for name in ("known_hosts", "key")}
        values["proxy"] = shlex.join(_proxy_command(record))
        escaped = {name: value.replace("%", "%%") for name, value in values.items()}
        write_atomically(folder / "config", _ENTRY.format(alias=alias, **escaped))
        ssh_config.update_include()
    ssh_config.check_nothing_is_forwarded(alias)
    return alias


def remove(record: Record) -> bool:
    """Returns False if the sandbox had no entry."""
    if found := folder_of(record).exists():
        with locked(ssh_config.entries_folder() / "lock"):
            shutil.rmtree(folder_of(record), ignore_errors=True)
            ssh_config.update_include()
    return found
