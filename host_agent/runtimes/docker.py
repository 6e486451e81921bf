"""The main runtime. The clone, home and temporary folders are volumes, which the host never opens."""

import hashlib
import os
import shutil
from collections.abc import Callable
from pathlib import Path

from host_agent.api.launch import LaunchEvent
from host_agent.errors import HostError
from host_agent.layout import PUBLIC_MOUNT, TOOLS_MOUNT
from host_agent.runtimes.base import GUEST_ARGUMENTS, LASTING_FOLDERS, USER_ID, Report, Runtime
from host_agent.runtimes.docker_cli import docker
from host_agent.runtimes.docker_files import RESCUED, carry_over
from host_agent.runtimes.docker_image import ensure_image

# What apt needs under `sc exec --root`. The sandbox's user starts with none and can gain none.
_ROOT_CAPABILITIES = ("CHOWN", "DAC_OVERRIDE", "FOWNER", "SETGID", "SETUID")


class Docker(Runtime):
    @property
    def _name(self) -> str:
        return f"sandcastle-{self.layout.id}"

    @property
    def _replacement(self) -> str:
        return f"{self._name}-next"

    @property
    def _volumes(self) -> dict[str, str]:
        return {f"{self._name}-{name}": folder for name, folder in LASTING_FOLDERS.items()}

    def check(self) -> None:
        try:
            protections = docker("info", "--format", "{{json .SecurityOptions}}")
            if protections == "null":  # some clients exit 0 with no engine
                raise HostError("The Docker engine is not answering.")
        except HostError as error:
            start = "Start Docker (sudo systemctl start docker) and check that you may use it"
            remedy = start if shutil.which("docker") else "Install it"
            raise HostError(f"{error}\n{remedy}, or use --runtime bubblewrap.") from None
        if "name=seccomp" not in protections or "unconfined" in protections:
            raise HostError("This Docker engine has seccomp off. Turn it on, or use --runtime bubblewrap.")

    def start(self, report: Report, meanwhile: Callable[[], object] = lambda: None) -> None:
        existing = self._container('{{.Label "sandcastle.options"}}')
        if not (existing and self.launch.offline):
            options = [*self._options(), ensure_image(self.layout, self.launch, report), *GUEST_ARGUMENTS]
            digest = hashlib.sha256("\0".join(options).encode()).hexdigest()
            creation = [f"--label=sandcastle.options={digest}", *self._limits(), *options]
            if existing == digest:
                docker("update", *self._limits(), self._name)
            elif existing:
                self._replace(creation, report)
            else:
                docker("create", f"--name={self._name}", *creation)
        docker("start", self._name, meanwhile=meanwhile)

    def _replace(self, creation: list[str], report: Report) -> None:
        """The old container goes only once its files are in the volumes, so a kill here loses nothing."""
        self._remove(self._replacement)
        docker("create", f"--name={self._replacement}", *creation)
        rescued = carry_over(self._name, self._replacement, self._volumes)
        self._remove(self._name)
        docker("rename", self._replacement, self._name)
        note = "The sandbox has a new container, without what `sc exec --root` installed. Its files are kept"
        where = f", and those from outside its clone, home and temporary folders are in {RESCUED}."
        report(LaunchEvent(note=note + (where if rescued else ".")))

    def _limits(self) -> list[str]:
        resources = self.launch.resources
        host_memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
        # Whole gigabytes, since the total drifts from one boot to the next.
        memory_mb = int((resources.memory_gb or max(1, round(host_memory / 2**30)) * 0.75) * 1024)
        host_cpus = os.cpu_count() or 1
        return [
            f"--memory={memory_mb}m",
            f"--memory-swap={memory_mb}m",
            f"--cpus={min(resources.cpus or host_cpus, host_cpus)}",
            f"--pids-limit={resources.processes}",
        ]

    def _options(self) -> list[str]:
        read_only = {self.layout.public: PUBLIC_MOUNT, self.layout.tools: TOOLS_MOUNT}
        read_only |= {self.layout.public / name: f"/etc/{name}" for name in ("resolv.conf", "hosts")}
        return [
            f"--hostname={self.launch.name}",
            f"--user={USER_ID}:{USER_ID}",
            "--network=none",
            "--sysctl=net.ipv4.ip_unprivileged_port_start=0",
            # Older engines turn IPv6 off even on loopback, and many servers listen on ::1.
            *(["--sysctl=net.ipv6.conf.all.disable_ipv6=0"] if Path("/proc/sys/net/ipv6").exists() else []),
            "--cap-drop=ALL",
            *(f"--cap-add={name}" for name in _ROOT_CAPABILITIES),
            "--init=false",
            "--shm-size=1g",  # browsers and databases need more than the default
            "--tmpfs=/run/lock:size=4m,mode=1777",  # anyone can write there
            "--log-driver=json-file",
            "--log-opt=max-size=1m",
            # The client would copy the user's proxy settings in, credentials and all.
            *(f"--env={name}=" for kind in ("all", "ftp", "http", "https") for name in _spellings(kind)),
            *(f"--volume={source}:{target}" for source, target in self._volumes.items()),
            *(f"--volume={source}:{target}:ro" for source, target in read_only.items()),
            "--entrypoint=python3",
        ]

    def _container(self, template: str) -> str:
        """Empty if there is none. An engine that is down is an error, never an absence."""
        return docker("ps", "--all", f"--filter=name=^{self._name}$", f"--format={template}")

    def _remove(self, name: str) -> None:
        """Named volumes stay."""
        if docker("ps", "--all", "--quiet", f"--filter=name=^{name}$"):
            docker("rm", "--force", "--volumes", name)

    def running(self) -> bool:
        return self._container("{{.State}}") == "running"

    def kill(self) -> None:
        if self.running():
            docker("stop", "-t", "0", self._name)

    def destroy(self) -> None:
        self._remove(self._name)
        self._remove(self._replacement)
        docker("volume", "rm", "--force", *self._volumes, timeout=None)

    def diagnostics(self) -> str:
        return docker("logs", "--tail=10", self._name)

    def as_root(self, argv: list[str], env: dict[str, str], cwd: str, *, tty: bool) -> list[str]:
        # Root must not read the profile or run the programs that the agent keeps in its home.
        env = {**env, "HOME": "/root", "USER": "root", "LOGNAME": "root"}
        options = ["--user=0:0", "--interactive", f"--tty={tty}", f"--workdir={cwd}"]
        options += [f"--env={name}={value}" for name, value in env.items()]
        return ["docker", "exec", *options, self._name, *argv]


def _spellings(kind: str) -> tuple[str, str]:
    return f"{kind}_proxy", f"{kind.upper()}_PROXY"
