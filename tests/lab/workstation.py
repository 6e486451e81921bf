"""A laptop that is a lab machine: Debian 13, an ordinary user, and nothing of the tests' own environment."""

import subprocess
from pathlib import Path

from tests.lab.laptop import Laptop
from tests.lab.mirrors import PYTHON_INDEX
from tests.lab.supplies import CHECKOUT

USER = "dev"
"""Not `admin`, whose id is by chance the same as that of a sandbox's user."""
SOURCE = "/srv/sandcastle"
_TRUST_STORE = "/etc/ssl/certs/ca-certificates.crt"


def _seen_from_outside(machine, path):
    return Path(f"/proc/{machine.init_pid}/root{path}")


def add_user_and_source(machine):
    """`SOURCE` becomes a repository of the checkout's files as they are now, committed or not."""
    machine.run(f"useradd --shell /bin/bash {USER}; git init --quiet --initial-branch=main {SOURCE}")
    copy = machine.folder / "source.git"
    subprocess.run(["git", "init", "--quiet", "--bare", copy], check=True)
    git = ["git", "-c", "user.name=Lab", "-c", "user.email=lab@lab.test", f"--git-dir={copy}"]
    subprocess.run([*git, "--work-tree=.", "add", "--all"], cwd=CHECKOUT, check=True)
    subprocess.run([*git, "--work-tree=.", "commit", "--quiet", "-m", "All"], cwd=CHECKOUT, check=True)
    bundle = subprocess.check_output([*git, "bundle", "create", "--quiet", "-", "HEAD"])
    _seen_from_outside(machine, "/srv/source.bundle").write_bytes(bundle)
    machine.run(f"git -C {SOURCE} pull --quiet /srv/source.bundle; chown -R {USER}: /srv")


class Workstation(Laptop):
    """`home` and `repo` are as the tests see them. `sc` is whichever the user has installed."""

    def __init__(self, machine, name):
        self.machine = machine
        self._root = _seen_from_outside(machine, "")
        super().__init__(self._root / "home" / name)
        self.command = ["sc"]

    def _inner(self, path):
        return f"/{path.relative_to(self._root)}"

    def configure(self, top="", tables=""):
        super().configure(top, tables)
        home = self._inner(self.home)
        self.env = {
            "HOME": home,
            "PATH": f"{home}/.local/bin:/usr/local/bin:/usr/bin:/bin",
            "LANG": "C.UTF-8",
            "TERM": "xterm-256color",
            "AWS_EC2_METADATA_DISABLED": "true",
            "SSL_CERT_FILE": _TRUST_STORE,
            "PIP_INDEX_URL": PYTHON_INDEX,
            "UV_DEFAULT_INDEX": PYTHON_INDEX,
        }

    def as_user(self, *argv, cwd=None):
        """The command line that runs `argv` there. What the tests have written becomes the user's."""
        written = f"{self._inner(self.folder)} -name site-packages -prune -o -user root"
        self.machine.run(f"find {written} -exec chown -h {USER}: {{}} +")
        enter = [
            "nsenter",
            f"--target={self.machine.init_pid}",
            "--mount",
            "--pid",
            "--net",
            "--uts",
            "--ipc",
        ]
        become = ["setpriv", f"--reuid={USER}", f"--regid={USER}", "--init-groups"]
        return [*enter, *become, "env", f"--chdir={self._inner(cwd or self.repo)}", *argv]

    def run(self, *argv, cwd=None, **options):
        return super().run(*self.as_user(*argv, cwd=cwd), cwd="/", **options)
