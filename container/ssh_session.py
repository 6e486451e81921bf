"""Serves one SSH connection on stdin and stdout, as the sandbox's user. The keys are in ~/.sandcastle-ssh.

Runs on Python 3.9 or later, with the standard library alone.
"""

import os
import shutil
import sys
from pathlib import Path

KEYS = Path.home() / ".sandcastle-ssh"
OPTIONS = (
    f"HostKey {KEYS}/host_key",
    f"AuthorizedKeysFile {KEYS}/authorized_keys",
    "AuthenticationMethods publickey",
    "StrictModes no",
    "PrintMotd no",
    "LogLevel ERROR",
    "AcceptEnv COLORTERM",
    "Subsystem sftp internal-sftp",
    # Editors forward the laptop's ports in. Nothing of the laptop's is offered to the sandbox.
    "AllowTcpForwarding local",
    "AllowStreamLocalForwarding local",
    "AllowAgentForwarding no",
)
SET_BY_SESSION = ("PWD", "OLDPWD", "SHLVL", "TERM", "_")


def quoted(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'


def main() -> None:
    sshd = shutil.which("sshd", path="/usr/sbin:/usr/bin:/sbin:/usr/local/sbin")
    if not sshd:
        sys.exit("The sandbox has no sshd.")
    # sshd starts each session with an empty environment, which would lack the gateway's variables.
    variables = [
        quoted(f"{name}={value}") for name, value in os.environ.items() if name not in SET_BY_SESSION
    ]
    options = [f"-o{option}" for option in (*OPTIONS, f"SetEnv {' '.join(variables)}")]
    os.execv(sshd, [sshd, "-i", "-e", "-f", os.devnull, *options])


if __name__ == "__main__":
    main()
