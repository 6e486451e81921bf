"""Gives the sandbox its agents: their programs, launchers, logins and instructions."""

import asyncio
import contextlib
import hashlib
import json
import logging

from host_agent.agents.instructions import LIVE_COPY, instructions
from host_agent.agents.launchers import INSTRUCTION_FILES, PROGRAMS, Launcher, Login, launcher_of, login_of
from host_agent.api.agent_settings import TITLES, AgentName
from host_agent.api.agents import AGENT_FILES, PrepareAgent, Preparing
from host_agent.control.server import Caller
from host_agent.gateway.running_sandbox import RunningSandbox
from host_agent.store.layout import TOOLS_MOUNT
from host_agent.util import pinned_programs
from host_agent.util.errors import HostError
from host_agent.util.files import SHIPPED, write_atomically

_SHIPPED_FILES = ("agent_run.sh", "agent_home.py", "tmux.conf")
_HOME_SECONDS = 10


class Installer:
    def __init__(self, sandbox: RunningSandbox) -> None:
        self._sandbox = sandbox
        self._enforcer = sandbox.enforcer
        self._tools = sandbox.layout.tools
        self._folder = sandbox.layout.public / "agents"
        self._home_plan = ""
        self._writing_home = asyncio.Lock()
        self._folder.mkdir(exist_ok=True)
        for name in _SHIPPED_FILES:
            write_atomically(self._folder / name, (SHIPPED / "container" / name).read_bytes(), 0o644)
        # Sandboxes of every version share the tools folder, so it only points at each one's own launcher.
        (self._tools / "bin").mkdir(exist_ok=True)
        for agent in TITLES:
            with contextlib.suppress(FileExistsError):
                (self._tools / "bin" / agent).symlink_to(f"{AGENT_FILES}/{agent}")

    def _login(self, agent: AgentName) -> Login | None:
        return login_of(agent, self._enforcer.settings.agents, self._enforcer.vault)

    def logged_in(self) -> list[AgentName]:
        return [agent for agent in TITLES if self._login(agent)]

    def _launcher(self, agent: AgentName) -> Launcher:
        settings = self._enforcer.settings
        servers = {name: server.url(name) for name, server in settings.tools.items()}
        return launcher_of(agent, settings.agents, self._login(agent), servers)

    def digest(self, agent: AgentName) -> str:
        """Of all that a process of this agent reads only as it starts."""
        given = (
            self._launcher(agent),
            self._enforcer.settings.variables,
            self._enforcer.vault.variables(),
            self._enforcer.settings.tools,
        )
        return hashlib.sha256(repr(given).encode()).hexdigest()[:16]

    async def follow_settings(self) -> None:
        """A sandbox that has spoilt its own home folder must not make a change of policy fail."""
        try:
            await self._publish(again=False)
        except (HostError, OSError) as error:
            logging.warning("The agents' files are out of date: %s", error)

    async def _publish(self, *, again: bool) -> None:
        async with self._writing_home:
            bindings = {name: secret.domains for name, secret in self._enforcer.vault.secrets.items()}
            told = instructions(self._enforcer.settings, bindings)
            write_atomically(self._folder / LIVE_COPY, told, 0o644)
            launchers = {agent: self._launcher(agent) for agent in TITLES}
            for agent, launcher in launchers.items():
                program = (
                    f"{TOOLS_MOUNT}/{pinned_programs.folder_of(agent, self._tools).name}/{PROGRAMS[agent]}"
                )
                write_atomically(self._folder / agent, launcher.script(agent, program), 0o755)
            plan = json.dumps(
                {
                    "json": {k: v for each in launchers.values() for k, v in each.home_keys.items()},
                    "whole": {k: v for each in launchers.values() for k, v in each.home_files.items()},
                    "sections": dict.fromkeys(INSTRUCTION_FILES, told),
                }
            )
            if again or plan != self._home_plan:
                await self._write_home(plan)
                self._home_plan = plan

    async def _write_home(self, plan: str) -> None:
        script = ("python3", "-I", "-S", f"{AGENT_FILES}/agent_home.py")
        result = await self._sandbox.processes.capture(*script, stdin=plan.encode(), timeout=_HOME_SECONDS)
        if result.code:
            cause = result.stderr.decode(errors="replace").strip().rpartition("\n")[2][:500]
            raise HostError(f"The agents' files in the sandbox's home folder could not be written: {cause}")

    async def make_ready(self, agent: AgentName) -> None:
        if not self._login(agent):
            raise HostError(f"{TITLES[agent]} has no key. Run: sc login {agent}")
        await asyncio.to_thread(pinned_programs.fetch, agent, self._tools, self._sandbox.launch.python_index)
        await self._publish(again=True)

    async def prepare(self, call: PrepareAgent, caller: Caller) -> Preparing:
        if self._login(call.agent) and not pinned_programs.folder_of(call.agent, self._tools).exists():
            await caller.reply(Preparing(step=f"Fetching {TITLES[call.agent]} (once on each host)"))
        await self.make_ready(call.agent)
        return Preparing()
