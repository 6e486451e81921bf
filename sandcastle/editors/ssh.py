"""SSH into a sandbox. No port is opened: each connection is a command whose stdin and stdout are sshd's."""

import shlex
import shutil
import subprocess
from pathlib import Path

from host_agent.api.launch import HOME
from host_agent.api.sandbox import Exec
from host_agent.catalog.runtimes import has_image
from host_agent.util.files import SHIPPED, locked, private_folder, write_atomically
from sandcastle.base.errors import SandcastleError
from sandcastle.base.paths import state_folder
from sandcastle.base.processes import python_module
from sandcastle.base.reporter import Reporter
from sandcastle.client.command import Command
from sandcastle.connect import connection
from sandcastle.editors import ssh_config, vscode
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

_HAS_SSHD = "PATH=/usr/sbin:/usr/bin:/sbin:/usr/local/sbin command -v sshd || true"
_PLACE_KEYS = """umask 077; mkdir -p .sandcastle-ssh; cd .sandcastle-ssh
cat > host_key; printf %s "$1" > authorized_keys"""


def alias_of(record: Record) -> str:
    return f"{record.name}.{repo_label(record)}.sc.internal"


def folder_of(record: Record) -> Path:
    """The entry's folder: its config, a key that opens nothing else, and its pinned host key."""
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


def add_entry(record: Record) -> str:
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


def remove_entry(record: Record) -> bool:
    """Returns False if the sandbox had no entry."""
    if found := folder_of(record).exists():
        with locked(ssh_config.entries_folder() / "lock"):
            shutil.rmtree(folder_of(record), ignore_errors=True)
            ssh_config.update_include()
    return found


def set_up(record: Record, reporter: Reporter) -> str:
    """Returns the name to give ssh."""
    control = connection.connect(record, reporter)
    if not control.run("sh", "-c", _HAS_SSHD, cwd="/"):
        if has_image(record.runtime):
            fix = 'Add "openssh-server" to `packages` in .sc/config.toml'
        else:
            fix = "Install openssh-server on its host, whose programs it uses"
        raise SandcastleError(f"{record.name} has no sshd. {fix}, or use `sc code --web`.")
    alias, folder = add_entry(record), folder_of(record)
    login_key, host_key = (folder / "key.pub").read_text(), (folder / "host_key").read_bytes()
    control.run("sh", "-ec", _PLACE_KEYS, "sh", login_key, stdin=host_key, cwd=HOME)
    vscode.disable_sharing(control)
    return alias


def serve_connection(record: Record) -> Command:
    ssh_config.check_nothing_is_forwarded(alias_of(record))  # the user's config may have changed
    program = (SHIPPED / "container/ssh_session.py").read_text()
    return connection.connect(record).spawn(Exec(argv=["python3", "-I", "-c", program], cwd=HOME))
