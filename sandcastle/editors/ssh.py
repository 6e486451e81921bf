"""SSH into a sandbox. No port is opened: each connection is a command whose stdin and stdout are sshd's."""

from host_agent.api.launch import HOME
from host_agent.api.sandbox import Exec
from host_agent.catalog.runtimes import has_image
from host_agent.util.files import SHIPPED
from sandcastle.base.errors import SandcastleError
from sandcastle.base.reporter import Reporter
from sandcastle.client.command import Command
from sandcastle.connect import connection
from sandcastle.editors import desktop, ssh_config, ssh_entry
from sandcastle.state.records import Record

_HAS_SSHD = "PATH=/usr/sbin:/usr/bin:/sbin:/usr/local/sbin command -v sshd || true"
_PLACE_KEYS = """umask 077; mkdir -p .sandcastle-ssh; cd .sandcastle-ssh
cat > host_key; printf %s "$1" > authorized_keys"""


def set_up(record: Record, reporter: Reporter) -> str:
    """Returns the name to give ssh."""
    control = connection.connect(record, reporter)
    if not control.run("sh", "-c", _HAS_SSHD, cwd="/"):
        if has_image(record.runtime):
            fix = 'Add "openssh-server" to `packages` in .sc/config.toml'
        else:
            fix = "Install openssh-server on its host, whose programs it uses"
        raise SandcastleError(f"{record.name} has no sshd. {fix}, or use `sc code --web`.")
    alias, folder = ssh_entry.add(record), ssh_entry.folder_of(record)
    login_key, host_key = (folder / "key.pub").read_text(), (folder / "host_key").read_bytes()
    control.run("sh", "-ec", _PLACE_KEYS, "sh", login_key, stdin=host_key, cwd=HOME)
    desktop.turn_sharing_off(control)
    return alias


def serve_connection(record: Record) -> Command:
    ssh_config.check_nothing_is_forwarded(ssh_entry.alias_of(record))  # the user's config may have changed
    program = (SHIPPED / "container/ssh_session.py").read_text()
    return connection.connect(record).spawn(Exec(argv=["python3", "-I", "-c", program], cwd=HOME))
