"""What `sc doctor` looks at. Each check makes nothing, and returns what it found or raises the fix."""

import re
import shutil
import ssl
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from sandcastle.base.errors import SandcastleError
from sandcastle.base.paths import state_folder, user_config_file
from sandcastle.config.user import load_user_config
from sandcastle.hosts.ec2.orphans import aws_may_be_in_use
from sandcastle.hosts.local import run_host_agent
from sandcastle.hosts.ssh.host import check_ssh_host
from sandcastle.policy.project_files import ProjectFiles
from sandcastle.state.repository import Repository, git

_APPARMOR_SWITCH = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")
_OLDEST_GIT = (2, 33)  # for `rev-list --no-commit-header`


@dataclass(frozen=True)
class Finding:
    check: str
    result: Literal["ok", "note", "problem"]
    detail: str


def _finding(name: str, check: Callable[[], str], *, needed: bool = True) -> Finding:
    try:
        return Finding(name, "ok", check())
    except (SandcastleError, OSError) as error:
        return Finding(name, "problem" if needed else "note", str(error))


def _git() -> str:
    if not (path := shutil.which("git")):
        raise SandcastleError("git is not installed. Install it with your package manager.")
    version = git(Path("/"), "--version")
    if tuple(map(int, re.findall(r"\d+", version)[:2])) < _OLDEST_GIT:
        raise SandcastleError(f"{path} is {version}. Install {_OLDEST_GIT[0]}.{_OLDEST_GIT[1]} or later.")
    return path


def _certificates() -> str:
    places = ssl.get_default_verify_paths()
    if not (place := places.cafile or places.capath):
        raise SandcastleError(
            "This Python trusts no certificates, so it cannot check an HTTPS site. On macOS, run "
            "`Install Certificates.command` in its folder under /Applications. Or set SSL_CERT_FILE."
        )
    return place


def _config() -> str:
    load_user_config()
    if shutil.which("git") and (repository := Repository.at(Path.cwd())):
        ProjectFiles.read(repository.working_tree).parse()
    return str(user_config_file()) if user_config_file().exists() else "the defaults"


def _room() -> str:
    free_gb = shutil.disk_usage(state_folder()).free / 2**30
    if free_gb < 1:
        raise SandcastleError(f"Under 1 GB is free for {state_folder()}. Make room there.")
    return f"{free_gb:.0f} GB free in {state_folder()}"


def _runtime(name: str) -> str:
    b"".join(run_host_agent(["check", name], b""))
    return "works"


def _this_machine(wanted: str | None, *, needed: bool) -> Iterator[Finding]:
    if sys.platform != "linux":
        fix = "A sandbox needs a Linux host. Use --on ec2 or --on ssh://USER@HOST."
        yield Finding("local", "problem" if needed else "note", fix)
        return
    runtimes = [_finding(name, lambda: _runtime(name)) for name in ("docker", "bubblewrap")]  # noqa: B023
    usable = any(each.result == "ok" and wanted in (None, each.check) for each in runtimes)
    for each in runtimes:
        excused = each.result == "problem" and (usable or not needed)
        yield Finding(each.check, "note", each.detail) if excused else each
    if _APPARMOR_SWITCH.exists() and _APPARMOR_SWITCH.read_text().strip() == "1":
        yield Finding(
            "apparmor",
            "note",
            "AppArmor restricts user namespaces here, as on Ubuntu 24.04. bubblewrap then works only with "
            "a profile that grants `userns` to bwrap. Docker is not affected.",
        )


def findings(on: str | None) -> Iterator[Finding]:
    """What the host that `sc start` would use does not need is at worst a note."""
    yield _finding("git", _git)
    yield _finding("disk", _room)
    yield (config := _finding("config", _config))
    if config.result != "ok":
        return
    user = load_user_config()
    on = on or user.host or "local"
    yield _finding("https", _certificates, needed=on == "ec2")
    yield from _this_machine(user.runtime, needed=on == "local")
    if on not in ("local", "ec2"):
        yield _finding("ssh", lambda: check_ssh_host(on, user.runtime))
    if on == "ec2" or aws_may_be_in_use():
        from sandcastle.hosts.ec2.dry_run import DryRun

        for name, check in DryRun().steps():
            yield (finding := _finding(name, check, needed=on == "ec2"))
            if finding.result != "ok":
                return
    else:
        yield Finding("aws login", "note", "AWS is not set up. Only --on ec2 needs it.")
