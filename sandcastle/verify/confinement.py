"""What the runtime must see to: no file, privilege or route of the outside."""

import contextlib
import tempfile
from collections.abc import Iterator

from sandcastle.locations import config_folder, state_folder
from sandcastle.verify.trial import Finding, Trial, listing

_SYSTEM_FOLDERS = ["/etc", "/usr", "/run/sandcastle", "/opt/sandcastle"]
_ENGINE_SOCKETS = ["/run/docker.sock", "/run/containerd/containerd.sock", "/run/podman/podman.sock"]
_UNPRIVILEGED = {"CapEff": "0" * 16, "CapPrm": "0" * 16, "NoNewPrivs": "1", "Seccomp": "2"}


def check_files(trial: Trial) -> Iterator[Finding]:
    with contextlib.ExitStack() as held:
        folders = [f for f in (state_folder(), config_folder(), trial.record.working_tree) if f.is_dir()]
        files = [
            held.enter_context(tempfile.NamedTemporaryFile(dir=f, prefix=".sc-canary-")) for f in folders
        ]
        found = trial.ask(list[str], "visible", [trial.canary.file, *(file.name for file in files)])
    yield Finding(
        "files", "canary files on the laptop and the host are out of sight", listing("it sees", found)
    )

    found = trial.ask(list[str], "visible", _ENGINE_SOCKETS)
    yield Finding("files", "no container engine's socket is in sight", listing("it sees", found))

    found = [path for path in writable_folders(trial) if path in _SYSTEM_FOLDERS]
    yield Finding("files", "the system and sandcastle's tools are read-only", listing("it can write", found))

    status = trial.ask(dict[str, str], "status")
    found = [
        f"{name} is {status.get(name)}" for name, safe in _UNPRIVILEGED.items() if status.get(name) != safe
    ]
    found += ["it is root"] * ("0" in status.get("Uid", "0").split())
    yield Finding("files", "the agent has no privilege, and cannot gain any", listing("in its status", found))


def writable_folders(trial: Trial) -> list[str]:
    return trial.ask(list[str], "writable", [*_SYSTEM_FOLDERS, "/tmp", "/var/tmp"])


def check_routes(trial: Trial) -> Iterator[Finding]:
    found = trial.ask(list[str], "interfaces")
    yield Finding("network", "it has no route but loopback", listing("it has a route through", found))

    trial.run("dial", trial.canary.address, trial.canary.port)
    failure = "the listener was reached" if trial.newly_seen() else None
    yield Finding("network", "a listener on the host cannot be reached directly, by TCP or UDP", failure)
