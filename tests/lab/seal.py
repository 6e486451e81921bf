"""`python -m tests.lab.seal COMMAND...` runs it in namespaces of its own, with no route out.

Whatever it starts ends with it, since it has its own pid namespace.
"""

import os
import shlex
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.lab.supplies import CACHE, CHECKOUT

BRIDGE = "lab0"
NETWORK = "10.77.0.0/24"
LAPTOP_ADDRESS = "10.77.0.1"
WEB_ADDRESS = "10.77.0.10"
SPARE_ADDRESSES = ("10.77.0.11", "10.77.0.12", "10.77.0.13")
DNS_ADDRESS = "10.77.0.53"

_SET_UP = f"""
mount -t tmpfs tmpfs /run
mount -t tmpfs tmpfs /dev/shm
resolver=$(readlink -m /etc/resolv.conf)
[ -e "$resolver" ] || {{ mkdir -p "${{resolver%/*}}"; : > "$resolver"; }}
echo "nameserver {DNS_ADDRESS}" > /run/lab-resolv.conf
echo "127.0.0.1 localhost $(hostname)" > /run/lab-hosts
mount --bind /run/lab-resolv.conf "$resolver"
mount --bind /run/lab-hosts /etc/hosts
ip link set lo up
ip link add {BRIDGE} address 02:00:00:77:00:01 type bridge
for address in {LAPTOP_ADDRESS} {WEB_ADDRESS} {DNS_ADDRESS} {" ".join(SPARE_ADDRESSES)}; do
    ip address add $address/24 dev {BRIDGE}
done
ip link set {BRIDGE} up
echo 0 > /proc/sys/net/ipv4/ip_unprivileged_port_start
"""


def is_sealed():
    return Path("/run/lab-resolv.conf").exists() and "LAB_CACHE" in os.environ


def main(command):
    unshare = ["unshare", "--net", "--mount", "--pid", "--ipc", "--fork", "--kill-child", "--mount-proc"]
    if os.getuid():
        unshare += ["--map-current-user", "--keep-caps"]
        command = ["setpriv", "--inh-caps=-all", "--ambient-caps=-all", *command]
    scratch = tempfile.mkdtemp(prefix="lab-", dir="/var/tmp")
    Path(scratch, "home").mkdir()
    environment = {
        "PATH": "/usr/sbin:/usr/bin:/sbin:/bin:/usr/local/bin",
        "HOME": f"{scratch}/home",
        "TMPDIR": scratch,
        "LANG": "C.UTF-8",
        "LAB_CACHE": str(CACHE),
        "PYTHONPATH": str(CHECKOUT),
        "AWS_EC2_METADATA_DISABLED": "true",
        **{name: os.environ[name] for name in ("CI", "TERM", "LAB_FORK") if name in os.environ},
    }
    # The shell stays as pid 1, where it reaps orphans.
    script = f"set -e\n{_SET_UP}\n{shlex.join(command)}\nexit"
    # A script's background job ignores Ctrl-C, and so would every command that the tests interrupt.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        return subprocess.run([*unshare, "bash", "-c", script], env=environment).returncode
    finally:
        subprocess.run(["chmod", "-R", "u+rwX", scratch] if os.getuid() else ["true"])
        subprocess.run(["rm", "-rf", "--one-file-system", scratch])


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
